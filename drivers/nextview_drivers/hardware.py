"""Entry point: the drivers for real devices."""
