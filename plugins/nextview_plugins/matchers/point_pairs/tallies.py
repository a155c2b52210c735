"""What a comparison of a posed shape with a view adds up, and the merit that ranks fits by it."""

import numpy as np

from nextview import Floats, jit

# Areas across the line of sight in square metres, or sums weighted by such areas.
(
    AGREED,  # the view shows the shape's surface
    RESIDUAL,  # its squared distance from it, in tolerances
    RESIDUAL_M2,  # and in metres
    INNER,  # the part of AGREED that is clear of the shape's edges
    INNER_RESIDUAL,
    TILT,  # over INNER: 1 - the cosine between the two normals
    NOISE_M,  # the camera's, over AGREED
    PIXEL_M,
    PARTIAL,  # AGREED, by the share of its segment that nothing explains
    STANDS,  # AGREED, if the shape is balanced on a support
    SHARED,  # it agrees, but another fit or a support explains it
    FRAYED,  # it differs at an edge or a corner, which cameras round off
    DENTED,  # the camera sees a little past the shape
    THROUGH,  # it sees far past
    BULGING,  # it sees something a little before
    HIDDEN,  # it sees something far before, or the frame ends
    MISSING,  # it has no reading
    SUNK,  # the shape is inside a support
    PAINTED,  # AGREED, with a colour on both sides
    HUE_ERROR,
) = range(20)
# Lengths in metres round AGREED, by what the view shows just beyond.
(
    DROPS,  # a step back, or a hole
    RESTS,  # a support
    TOUCHES,  # a crease, and another surface
    OCCLUDED,  # something nearer
    LEAKS,  # the same surface runs on
    LEAKS_FLAT,  # the part of LEAKS where it stays in the plane of the shape's own
    ADJOINS,  # it runs on, into another fit
    OUTLINE,  # the shape's outline where nothing hides it, in a frame with an image
    OUTLINE_EDGE,  # the image's edge along it
    OTHER_EDGE,  # the same a little way to either side, which is what chance gives
    LEAK_EDGE,  # the image's edge along LEAKS and ADJOINS
    CROSSED,  # seams within INNER: the view has two things where the shape is smooth
) = range(20, 32)
LIGHTS, DETAILS = 32, 37  # five each: seen, taught, their squares and their product
HUES, NORMALS = 42, 51  # nine each: seen (three), taught (three), their squares and their product
FACINGS = 60  # nine: the outer product of the shape's normal with itself
COUNT = 69
PLAIN_LIGHT, PLAIN_DETAIL, PLAIN_HUE, PLAIN_NORMAL = 0.015, 0.002, 0.01, 0.02  # variances that noise alone gives


@jit
def likeness(sums: Floats, at: int, width: int, area: float, plain: float) -> tuple[float, float]:
    """The correlation of seen and taught, which is near 0 if either is plain; and from 0 to 1, how far from plain the
    taught one is. An offset, such as a colour cast, changes neither."""
    scale = 1 / max(area, 1e-12)
    seen, taught, product = (
        sums[at + 2 * width] * scale,
        sums[at + 2 * width + 1] * scale,
        sums[at + 2 * width + 2] * scale,
    )
    for k in range(width):
        a, b = sums[at + k] * scale, sums[at + width + k] * scale
        seen, taught, product = seen - a * a, taught - b * b, product - a * b
    return product / np.sqrt((seen + plain) * (taught + plain)), taught / (taught + 2 * plain)


@jit
def merit(sums: Floats) -> float:
    """The area that a fit explains, less what speaks against it. It only steers the search: the weights are round
    numbers that rank right fits first on simulated scenes, and the likelihood has its own."""
    pattern = likeness(sums, LIGHTS, 1, sums[PAINTED], PLAIN_LIGHT)[0]
    pattern += likeness(sums, DETAILS, 1, sums[PAINTED], PLAIN_DETAIL)[0]
    rim = sums[DROPS] + sums[RESTS] + sums[TOUCHES] + sums[OCCLUDED] + sums[LEAKS] + sums[ADJOINS] + 1e-9
    gain = (
        sums[AGREED] * (1 - (0.6 * sums[LEAKS] + sums[LEAKS_FLAT] + 1.5 * sums[CROSSED]) / rim)
        + 0.2 * pattern * sums[PAINTED]
    )
    misfit = 0.5 * sums[RESIDUAL] + sums[TILT] + 0.7 * sums[HUE_ERROR] + 0.3 * sums[PARTIAL]
    denied = 3 * sums[THROUGH] + sums[DENTED] + 0.3 * sums[FRAYED] + 2 * sums[SUNK] + 0.2 * sums[MISSING]
    return float(gain - misfit - denied - 0.2 * sums[BULGING] - 0.03 * sums[HIDDEN])
