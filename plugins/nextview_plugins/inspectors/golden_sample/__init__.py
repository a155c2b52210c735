"""The inspector `golden-sample`: compares a part with good ones, each place by its own noise level.

Once for an object:  canvas -> reference, with the noise of `residuals`; for single photos also `stills` and `patches`
A view:              placed on the canvas -> warping -> residuals -> spots, in `looks`; and `scene`
A run:               faults, in `inspector`
"""
