"""What the framework itself sees in frames, with no method: faults, changes, and where a part stands."""
