"""The built-in cameras and positioners. They register as any other package does."""
