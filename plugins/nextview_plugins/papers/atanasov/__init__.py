"""The second paper: Atanasov et al., "Hypothesis Testing Framework for Active Object Detection" (ICRA 2013)."""
