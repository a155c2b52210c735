"""The published methods, as published. They are the baselines that the defaults are measured against."""
