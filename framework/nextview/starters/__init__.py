"""What `nextview new-plugin` writes: one small plugin of each kind, copied as it is, and templates for the rest."""
