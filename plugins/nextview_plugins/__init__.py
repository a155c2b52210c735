"""The built-in perception plugins. They register as any other package does; see `methods`."""
