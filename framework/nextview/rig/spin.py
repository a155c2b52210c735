"""Turns an object once round, to teach it."""

import asyncio
import contextlib
from collections.abc import Callable

import attrs
import numpy as np

from nextview.base.arrays import wrap_deg
from nextview.base.errors import NextviewError, Refused
from nextview.base.images import encode_image
from nextview.core.views import Frame, Viewpoint
from nextview.library.sources import Source, checked_name
from nextview.library.store import Library
from nextview.rig.rig import Rig
from nextview.vision.spins import check_spin

_STEP_DEG = 10.0  # finer steps make a library larger and no better
_PASSING_S = 0.1  # for each photo on the move: three frames of most cameras
_NEAR = 0.6  # of a step: a photo this near to a stop stands for it


@attrs.frozen
class Spin:
    source: Source
    start_deg: float  # the table angle at which the object shows the side that faced the camera when it was put down
    notes: tuple[str, ...]


def check_untaught(library: Library, name: str, pose: str | None, replace: bool, option: str) -> None:
    """Refuse before the spin what `teach` would refuse after it. `option` is how the user asks to replace."""
    wanted = checked_name(name), None if pose is None else checked_name(pose)
    if not replace and any((entry.name, entry.resting_pose) == wanted for entry in library.entries):
        raise NextviewError(f"{name!r} is already in the library; overwrite it with {option}, or name another pose")


async def spin(rig: Rig, name: str, on_view: Callable[[Frame, float], object] = lambda *_: None) -> Spin:
    """Photograph the object from every side. `on_view` gets each frame, and the share that is done."""
    setup = await rig.begin(same_scene=True)
    layout = setup.layout
    if np.isnan(layout.angles_deg).any():
        raise NextviewError("only a turntable can teach by spinning; for this rig, teach from a mesh")
    empty = None if setup.empty_table is None else await asyncio.to_thread(encode_image, setup.empty_table)
    if rig.follower:
        async with rig.turning():
            film = await rig.follower.whole_turn(on_view)
        lesson, remarks = await asyncio.to_thread(film.lesson, Source(name, empty_table=empty))
        return Spin(lesson, 0.0, tuple(remarks))
    first = layout.viewpoints[layout.start]
    stops = _stops(layout.viewpoints, first)
    # Presenting a part leaves the table between two viewpoints.
    placed = rig.at if rig.at and rig.at.degrees_to(first) <= 180 / len(layout.viewpoints) else first
    frames: dict[float, Frame] = {}
    if motion := layout.motion:  # every stop needs a frame of its own
        pace_deg_s = 360 / len(stops) / _PASSING_S
        rig.sweep_with(attrs.evolve(motion, sweep_deg_s=min(motion.sweep_deg_s, pace_deg_s)))

    async def take(stop: Viewpoint) -> None:
        with contextlib.suppress(Refused):
            reached, frame = await rig.look(stop)
            frames[reached.label] = frame
            on_view(frame, min(len(frames) / len(stops), 1))

    def missing(stop: Viewpoint) -> bool:
        return all(abs(wrap_deg(angle - stop.label)) > _NEAR * 360 / len(stops) for angle in frames)

    async with rig.turning():
        await take(attrs.evolve(first, still=True))
        for stop in stops[1:]:
            if not motion or missing(stop):
                await take(stop)
        for stop in filter(missing, stops if motion else ()):  # a slow camera let it go by
            await take(attrs.evolve(stop, still=True))
    if not frames:
        raise NextviewError("the positioner refused every angle")
    notes: tuple[str, ...] = ()
    if rig.live and len(frames) > 3:
        notes = check_spin(frames.values(), await rig.capture(await rig.move(first)), setup.empty_table)

    def source() -> Source:
        photos = {angle: encode_image(frame.colour) for angle, frame in frames.items() if frame.colour is not None}
        depth = frames if setup.has_depth else {}
        return Source(name, photos, empty, frames=depth, world_from_camera=setup.world_from_camera)

    return Spin(await asyncio.to_thread(source), placed.label if rig.live else 0.0, notes)


def _stops(viewpoints: tuple[Viewpoint, ...], first: Viewpoint) -> list[Viewpoint]:
    """Once round from `first`, in steps of about `_STEP_DEG` or more."""
    stops = [first]
    for viewpoint in sorted(viewpoints, key=lambda each: (each.label - first.label) % 360)[1:]:
        if viewpoint.degrees_to(stops[-1]) > 0.9 * _STEP_DEG:
            stops.append(viewpoint)
    return stops
