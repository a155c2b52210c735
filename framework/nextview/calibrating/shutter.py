"""Measures how a camera sees a turning table, by comparing frames taken in passing with frames taken at rest."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

import attrs
import cv2
import numpy as np
import scipy.ndimage
import scipy.optimize

from nextview.base.arrays import Floats, Floats32, Image, wrap_deg
from nextview.base.errors import Refused
from nextview.core.views import Frame, Viewpoint
from nextview.render import linear
from nextview.rig import Rig, Shutter, Sweeping
from nextview.vision.frames import grey

_SIDE = 640
_STEP_DEG = 3.0  # between the frames at rest: near enough for optical flow
_STILLS_DEG = np.arange(-30, 31, _STEP_DEG)
_RUN_UPS_DEG = (-45, 45, -65, 65, -35, 35)  # unequal, so that a wrong acceleration shows as jitter
_SPEED_DEG_S = 150.0  # at which a delay of 0.15 s stays among the frames at rest
_PIXELS = 5000  # those that change most as the table turns
_TAPS = np.linspace(-0.5, 0.5, 19)[1::2]  # through an exposure
_NOISE = 4.0  # grey levels
_STOPS = "so the table stops for each view"


async def measure(
    rig: Rig, still_at: Callable[[float], Awaitable[Frame]], centre_deg: float, settle_s: float
) -> tuple[Shutter | None, list[str]]:
    """The shutter, or else notes on why there is none. `still_at` takes a turn from `centre_deg`."""
    table = rig.positioner.motion if isinstance(rig.positioner, Sweeping) else None
    if table is None or rig.camera.has_depth or not attrs.evolve(table, settle_s=settle_s).filmed(0, 0):
        return None, []
    if rig.last_frame is None or rig.last_frame.time_s is None:
        return None, [f"this camera's frames carry no time, {_STOPS}"]
    rig.sweep_with(attrs.evolve(table, sweep_deg_s=min(table.speed_deg_s, _SPEED_DEG_S), settle_s=np.inf))
    passes = []
    try:
        stills = [grey(await still_at(turn_deg), _SIDE) for turn_deg in _STILLS_DEG.tolist()]
        for run_up_deg in _RUN_UPS_DEG:
            await still_at(run_up_deg if table.clockwise else -abs(run_up_deg))
            async with rig.turning():
                passes.append(await rig.look(Viewpoint(0, centre_deg)))
    except Refused:
        return None, [f"the table is not free to turn {max(_RUN_UPS_DEG)} degrees each way, {_STOPS}"]
    fits = []
    for at, frame in passes:
        if not at.speed_deg_s or (fit := await asyncio.to_thread(smear, stills, grey(frame, _SIDE))) is None:
            return None, [f"frames of the turning table come too late, or match none taken at rest, {_STOPS}"]
        shown_deg, blur_deg, skew_deg = fit
        behind_deg = float(wrap_deg(at.label - centre_deg)) - shown_deg
        fits.append(np.array([behind_deg, blur_deg, skew_deg]) / at.speed_deg_s)
    delays_s, exposures_s, readouts_s = np.transpose(fits)
    found = delays_s.mean(), np.median(np.abs(exposures_s)), abs(np.median(readouts_s)), delays_s.std(ddof=1)
    return Shutter(*np.round(found, 4)), []


def smear(stills: Sequence[Image], moving: Image) -> Floats | None:
    """The angle that a frame shows, the turn during its exposure, and that from its first row to its last.

    With u the flow for one degree, and S the nearest of the frames at rest, it fits

        moving(x) = mean over t in [-1/2, 1/2] of S(x - u(x) (offset + skew row(x) + blur t))
    """
    nearest = int(np.argmin([cv2.norm(_soft(each, 3), _soft(moving, 3)) for each in stills]))
    if nearest in (0, len(stills) - 1):
        return None
    dense = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    before, after = (dense.calc(stills[nearest], stills[nearest + side], None) for side in (-1, 1))  # type: ignore[call-overload]
    still, seen = _soft(stills[nearest], 1), _soft(moving, 1)
    change = np.abs(_soft(stills[nearest + 1], 2) - _soft(stills[nearest - 1], 2))
    rows, columns = np.unravel_index(np.argsort(-change, axis=None)[: 4 * _PIXELS : 4], change.shape)
    flow, at = (after - before)[rows, columns] / (2 * _STEP_DEG), np.column_stack([columns, rows])
    height = (rows - rows.mean()) / len(still)

    def misses(values: Floats) -> Floats:
        offset_deg, blur_deg, skew_deg = values
        turns_deg = offset_deg + skew_deg * height + blur_deg * _TAPS[:, None]
        source = at - flow * turns_deg[..., None]
        model = scipy.ndimage.map_coordinates(
            still, source[..., ::-1].transpose(2, 0, 1), prefilter=False, mode="nearest"
        )
        return np.asarray(model.mean(0) - smooth)

    smooth = scipy.ndimage.map_coordinates(seen, [rows, columns], prefilter=False, mode="nearest")  # as the model is
    fit = scipy.optimize.least_squares(misses, [0.0, 2.0, 0.0], loss="soft_l1", f_scale=_NOISE)
    if np.abs(fit.fun).mean() > change[rows, columns].mean() / 2:
        return None
    return np.asarray(fit.x + np.array([_STILLS_DEG[nearest], 0, 0]))


def _soft(image: Image, sigma: float) -> Floats32:
    """As light, which is what a sensor adds up."""
    return np.asarray(cv2.GaussianBlur(255 * linear(image), (0, 0), sigma), np.float32)
