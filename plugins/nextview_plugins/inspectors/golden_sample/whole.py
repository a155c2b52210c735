"""What is measured of the part as a whole: its size and its colour, and whether the rig is as it was."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from nextview import Doubt, Finding, Floats, State
from nextview_plugins.inspectors.golden_sample import scene
from nextview_plugins.inspectors.golden_sample.views import View
from nextview_plugins.likelihoods.appearance.backdrop import Camera
from nextview_plugins.matchers.templates.morphology import distance

_SIZE_SD, _NEARER_SD = 0.008, 0.025  # of log size: in measuring it, and from a part that stands nearer or further
_PLACE_SD, _OFF_AXIS_SD, _MOVED = 0.02, 0.2, 0.08  # likewise of its place, in its sizes; and a camera that has moved
_HUE, _LIGHT = 0.1, 0.3  # log gains of the part against the backdrop that are another colour
_UNTOLD = 2.0  # those limits are so much wider if the backdrop does not tell the light
_SPREAD = 1.5  # a good part may be so much further from the samples' mean than any of them
_TURNED, _CHANGED = 0.15, 25  # a share of the part that changes by so many grey levels shows another side


def _round_the_ring(views: Sequence[View], values: Floats, sd: float, wobble_sd: float) -> tuple[Floats, float]:
    """The mean m, and its sd, of values = m + a cos + b sin: a part that stands off the axis wobbles as it turns."""
    angles = np.radians([each.label for each in views])
    design = np.column_stack([np.ones(len(views)), np.cos(angles), np.sin(angles)]) / sd
    covariance = np.linalg.inv(design.T @ design + np.diag([0, wobble_sd**-2, wobble_sd**-2]))
    return covariance[0] @ design.T @ values / sd, float(np.sqrt(covariance[0, 0]))


def size(views: Sequence[View], tolerance: float) -> Iterator[Finding | Doubt]:
    samples, sizes = views[0].reference.log_sizes, np.array([each.compared.log_size for each in views])
    mean, sd = (sizes[0], 0.0) if views[0].reference.single else _round_the_ring(views, sizes, _SIZE_SD, _NEARER_SD)
    out, limit = abs(float(mean) - samples.mean()), tolerance + _SPREAD * np.abs(samples - samples.mean()).max()
    finding = views[0].finding(views[0].outline, "size", out / limit)
    if out > limit + 2 * sd:
        yield finding
    elif out > limit and len(views) > 3:
        yield Doubt(finding, None)


def colour(views: Sequence[View]) -> Iterator[Finding]:
    samples = views[0].reference.colours
    lights = np.array([np.zeros(3) if each.scene.light is None else each.scene.light for each in views])
    out = np.median([each.compared.colour for each in views] - lights, 0) - samples.mean(0)
    # A camera's tone curve makes a change of light act a little differently on the part and on the backdrop.
    limits = np.array([_LIGHT, _HUE]) * (_UNTOLD if views[0].scene.light is None else 1) + _parts(lights[0]) / 2
    limits += _SPREAD * np.max([_parts(each) for each in samples - samples.mean(0)], 0)
    if (strength := float((_parts(out) / limits).max())) > 1:
        yield views[0].finding(views[0].outline, "colour", strength)


def _parts(log_gain: Floats) -> Floats:
    """Of brightness, and of hue."""
    return np.array([abs(log_gain.mean()), np.linalg.norm(log_gain - log_gain.mean())])


def changed_rig(views: Sequence[View], clear: Sequence[View], slipped: bool, state: State) -> str | None:
    """Why differences may not be the part's."""
    reference, cameras = views[0].reference, {each.scene.camera for each in views}
    if reference.steady and cameras == {Camera.UNKNOWN}:
        return "the backdrop or the light is not that of the teaching, so the camera may have moved"
    moved = "the camera has moved since teaching; put it back, or teach again"
    shifted = Camera.SHIFTED in cameras and cameras <= {Camera.SHIFTED, Camera.UNKNOWN}
    if shifted and reference.steady and not reference.single:  # a single photo's part is found wherever it is
        return moved
    log_size = float(np.mean([each.compared.log_size for each in clear or views]))
    resized = reference.steady and abs(log_size) > _NEARER_SD
    if resized and scene.zoomed(reference.scenery, views[0].scene.frame, log_size):
        return moved
    if len(clear) > 1 and Camera.STILL not in cameras and not state.setup.fixed_camera:
        axis, sd = _round_the_ring(clear, np.array([each.pose.offset for each in clear]), _PLACE_SD, _OFF_AXIS_SD)
        if np.linalg.norm(axis) > _MOVED + 3 * sd + abs(log_size):
            return moved
    first, odd = views[0], [each for each in views[1:] if each.spots and not views[0].spots]
    frozen = (each for each in odd if distance(first.scene.frame, each.scene.frame).max() < _CHANGED)
    if slipped or any(other_side(each, first) for each in frozen):
        return "the part has not turned as the table has: the table stalls or slips, or the part was moved"
    return None


def other_side(one: View, other: View) -> bool:
    """Whether the taught sides that two views should show differ by more than a missing piece would explain."""
    then, now = (each.reference.spin.pictures[each.compared.warps[0].photo] for each in (one, other))
    apart, on = distance(cv2.pyrDown(then), cv2.pyrDown(now)) > _CHANGED, one.compared.mask[::2, ::2] > 127
    return bool((apart & on).sum() > _TURNED * on.sum())
