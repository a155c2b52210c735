"""What every layer needs: arrays, errors, logs, settings, image files and the parallel map."""
