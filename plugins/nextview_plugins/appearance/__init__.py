"""The parts of the default likelihood for photos.

Teaching:  masks -> templates -> likeness
A view:    pyramid -> shortlist -> align -> compare -> verifier
A run:     evidence, with placement and bare
"""
