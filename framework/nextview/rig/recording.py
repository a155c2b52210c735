"""A recorded run: its frames in a recording's usual layout, and run.json, from which it replays exactly."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import PIL.Image

from nextview.base.documents import parse_json
from nextview.base.errors import NextviewError, Refused
from nextview.base.images import encode_image, read_image
from nextview.base.settings import structure
from nextview.core.messages import Request
from nextview.core.motion import Motion
from nextview.core.views import Frame, Layout, Setup, Viewpoint
from nextview.library.file_names import EMPTY_TABLE

RUN_FILE = "run.json"
_FORMAT = 2  # of a run on the move or on a free table; others are written as 1, which earlier versions read
_SINCE_2 = ("speed_deg_s", "sd_deg", "still", "motion")  # of viewpoints and layouts
_DEPTH_SCALE_MM = 0.2
_SAME_POSE = 1e-3


@attrs.define
class RunWriter:
    """Writes one run into a new folder."""

    folder: Path
    _frames: dict[Viewpoint, dict[str, Any]] = attrs.Factory(dict)
    _cameras: dict[int, dict[str, Any]] = attrs.Factory(dict)

    def add(self, viewpoint: Viewpoint, frame: Frame) -> None:
        number, stored = len(self._frames), dict[str, Any](intrinsics=frame.intrinsics)
        if frame.depth_m is not None:
            self._add_depth(number, viewpoint, frame)
            stored["depth"] = f"metres/{number:06}.npz"  # the PNG is rounded
            np.savez_compressed(self._path(stored["depth"]), depth_m=frame.depth_m)
        if frame.colour is not None:
            name = f"{viewpoint.label:03}.png" if frame.depth_m is None else f"rgb/{number:06}.png"
            stored["colour"] = f"again/{number}.png" if (self.folder / name).exists() else name
            self._path(stored["colour"]).write_bytes(encode_image(frame.colour))
        self._frames[viewpoint] = stored

    def _add_depth(self, number: int, viewpoint: Viewpoint, frame: Frame) -> None:
        units = np.nan_to_num(np.asarray(frame.depth_m) * (1000 / _DEPTH_SCALE_MM)).round()
        image = PIL.Image.fromarray(np.where((units > 0) & (units < 2**16), units, 0).astype(np.uint16))
        image.save(self._path(f"depth/{number:06}.png"), compress_level=1)
        camera = self._cameras[number] = {
            "cam_K": np.ravel(np.asarray(frame.intrinsics)),
            "depth_scale": _DEPTH_SCALE_MM,
        }
        if viewpoint.angle_deg is not None:
            camera["angle_deg"] = viewpoint.angle_deg
        if viewpoint.world_from_camera is not None:
            pose = np.linalg.inv(viewpoint.world_from_camera)
            camera |= {"cam_R_w2c": pose[:3, :3].ravel(), "cam_t_w2c": 1000 * pose[:3, 3]}

    def finish(
        self, setup: Setup, request: Request, moves: list[tuple[Viewpoint, Viewpoint | None]], about: Mapping[str, Any]
    ) -> None:
        """`moves` pairs each goal with what was reached, or with None if it was refused."""
        if request.timeout_s is not None:  # a replay runs at another speed
            request = attrs.evolve(request, timeout_s=None, max_views=len(self._frames) or None)
        if setup.empty_table is not None:
            self._path(f"{EMPTY_TABLE}.png").write_bytes(encode_image(setup.empty_table))
        if self._cameras:
            self._write("scene_camera.json", self._cameras)
        steps = [{"goal": goal, "reached": at, "frame": at and self._frames.get(at)} for goal, at in moves]
        bare = attrs.evolve(setup, empty_table=None)
        version = _FORMAT if setup.layout.motion or any(at.sd_deg for at in self._frames) else 1
        self._write(RUN_FILE, {"format": version, **about, "request": request, "setup": bare, "moves": steps})

    def _path(self, name: Any) -> Path:
        path: Path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _write(self, name: str, value: object) -> None:
        def plain(each: Any) -> Any:
            if not attrs.has(type(each)):
                return each.tolist()
            return {
                key: value for key, value in attrs.asdict(each, recurse=False).items() if key not in _SINCE_2 or value
            }

        self._path(name).write_text(json.dumps(value, default=plain), "utf-8")


@attrs.frozen(eq=False)
class _Move:
    goal: Viewpoint
    reached: Viewpoint | None
    frame: dict[str, Any] | None


class RecordedRun:
    """Offers the rig's whole layout, so that the planner chooses as it did, and refuses views that were not taken."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            stored = parse_json((folder / RUN_FILE).read_bytes())
            if stored["format"] > _FORMAT:
                raise NextviewError(f"{folder} was recorded by a later nextview; upgrade nextview")
            setup, layout, empty = stored["setup"], stored["setup"]["layout"], folder / f"{EMPTY_TABLE}.png"
            layout |= {"viewpoints": tuple(map(_viewpoint, layout["viewpoints"])), "cost_s": _array(layout["cost_s"])}
            layout["motion"] = layout.get("motion") and Motion(**layout["motion"])
            setup |= {"layout": Layout(**layout), "empty_table": read_image(empty) if empty.exists() else None}
            self.setup = Setup(**setup | {"world_from_camera": _array(setup["world_from_camera"])})
            self.request = structure(Request, stored["request"], f"{RUN_FILE}: request")
            self._moves = [
                _Move(_viewpoint(move["goal"]), move["reached"] and _viewpoint(move["reached"]), move["frame"])
                for move in stored["moves"]
            ]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise NextviewError(f"{folder / RUN_FILE} is damaged: {error!r}") from None
        self.rewind()

    def rewind(self) -> None:
        self._unplayed = list(self._moves)

    @property
    def resting_place(self) -> Viewpoint | None:
        """Where the table stopped, if the latest view was the run's last, and was taken on the move."""
        played = len(self._moves) - len(self._unplayed)
        last, after = self._moves[played - 1 : played], self._unplayed[:1]
        if last and after and last[0].reached and last[0].reached.speed_deg_s and not after[0].frame:
            return after[0].reached and after[0].goal
        return None

    def reach(self, goal: Viewpoint) -> Viewpoint:
        move = next((move for move in self._unplayed if _same(move.goal, goal)), None)
        if move:
            self._unplayed.remove(move)
        # A move without a frame either presented the part, or ended the run with a fault.
        if not (move and move.reached and (move.frame or not (goal.still or goal in self.setup.layout.viewpoints))):
            raise Refused(f"the recording has no view at {goal.label}")
        return move.reached

    def frame(self, viewpoint: Viewpoint) -> Frame:
        taken = [move for move in self._moves if move.frame and move.reached and move.reached.index == viewpoint.index]
        if not taken:
            raise NextviewError(f"{self._folder} has no view at {viewpoint.label}")
        files = next((move for move in taken if move.reached is viewpoint), taken[0]).frame or {}
        colour = read_image(self._file(files["colour"])) if "colour" in files else None
        depth_m = None
        if "depth" in files:
            with np.load(self._file(files["depth"])) as stored:
                depth_m = stored["depth_m"]
        return Frame(colour, depth_m, _array(files["intrinsics"]))

    def _file(self, name: str) -> Path:
        if not (self._folder / name).resolve().is_relative_to(self._folder.resolve()):
            raise NextviewError(f"{self._folder / RUN_FILE} names a file outside the recording")
        return self._folder / name


def _array(rows: Any) -> Any:
    return None if rows is None else np.array(rows, np.float64)


def _viewpoint(values: dict[str, Any]) -> Viewpoint:
    return Viewpoint(**values | {"world_from_camera": _array(values["world_from_camera"])})


def _same(a: Viewpoint, b: Viewpoint) -> bool:
    if a.world_from_camera is None or b.world_from_camera is None:
        return a.index == b.index and a.degrees_to(b) < 0.1
    return np.allclose(a.world_from_camera, b.world_from_camera, atol=_SAME_POSE)
