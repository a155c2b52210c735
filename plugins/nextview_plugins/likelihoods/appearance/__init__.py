"""The likelihood `appearance`, the default for photos.

Teaching:  close_ups, with each entry's own scale
A match:   overlay, descriptors, detail and backdrop measure it (comparison), and the verifier weighs that
A run:     candidates -> evidence, with placement -> yaws
"""
