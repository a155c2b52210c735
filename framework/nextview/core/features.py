"""The kinds of features that extractors give. Any frozen attrs class whose fields are arrays will do."""

import attrs

from nextview.base.arrays import Floats32


@attrs.frozen(eq=False)
class Keypoints:
    """Local features of an image."""

    xy: Floats32  # (N, 2) in units of the image's width, from its top left corner
    size: Floats32  # (N,) diameter, in the same units
    angle_deg: Floats32  # (N,)
    descriptors: Floats32  # (N, D)


@attrs.frozen(eq=False)
class Cells:
    """Descriptors on a regular grid that covers the whole image. Alike cells are close in Euclidean distance."""

    descriptors: Floats32  # (rows, columns, D)
