"""Tells the table's angle in each picture of a spin from the pictures alone."""
