"""The extractor `surface-points`: a depth frame as oriented points, smooth surfaces, supports and edges."""
