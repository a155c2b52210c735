"""The kinds of features that extractors give. Any frozen attrs class whose fields are arrays will do."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from nextview.base.arrays import Floats32

MAX_BINARY_BYTES = 64  # BRISK's and FREAK's; a longer row of bytes is a histogram, such as SIFT's


def _euclidean(descriptors: NDArray[Any]) -> Floats32:
    """Packed bits become unit vectors whose squared distance is the share of the bits that differ.

    Each of n bits gives +-1 / (2 sqrt(n)), and one more element makes up the length. Unrelated ones are then 0.7 apart
    and matching ones under 0.4, much as SIFT's are, so that one threshold serves both.
    """
    if not isinstance(descriptors, np.ndarray):
        return descriptors  # for the checks to refuse, with the extractor's name
    if descriptors.dtype == np.uint8 and descriptors.ndim == 2 and 0 < descriptors.shape[1] <= MAX_BINARY_BYTES:
        bits = np.unpackbits(descriptors, axis=1)
        descriptors = np.c_[(bits - 0.5) / np.sqrt(bits.shape[1]), np.full(len(bits), np.sqrt(0.75))]
    return descriptors.astype(np.float32, copy=False) if descriptors.dtype.kind == "f" else descriptors


@attrs.frozen(eq=False)
class Keypoints:
    """Local features of an image."""

    xy: Floats32  # (N, 2) in units of the image's width, from its top left corner
    size: Floats32  # (N,) diameter, in the same units
    angle_deg: Floats32  # (N,)
    descriptors: Floats32 = attrs.field(converter=_euclidean)  # (N, D); may be given as OpenCV's binary ones, in uint8


@attrs.frozen(eq=False)
class Cells:
    """Descriptors on a regular grid that covers the whole image. Alike cells are close in Euclidean distance."""

    descriptors: Floats32  # (rows, columns, D)
