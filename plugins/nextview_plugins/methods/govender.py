"""The first paper: Govender et al."""
