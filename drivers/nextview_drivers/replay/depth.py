"""Depth recordings: a scene in the BOP layout, or one cloud."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from nextview import Floats, Frame, Layout, NextviewError, Setup, Viewpoint, geometry, parse_json, read_image

CAMERAS = "scene_camera.json"
CLOUDS = (".pcd", ".ply")
MAX_FRAMES = 5000
_MAX_CAMERAS_BYTES = 16 * 2**20
_RANGE_M = 0.05, 20.0  # beyond these, the unit is wrong


class CloudRecording:
    """The world is the cloud's own frame."""

    def __init__(self, path: Path) -> None:
        self._frame, world_from_camera = geometry.read_scene(path)
        self.setup = Setup(Layout.sphere(world_from_camera[None]), has_depth=True)

    def frame(self, viewpoint: Viewpoint) -> Frame:
        return self._frame


@attrs.frozen(eq=False)
class DepthCamera:
    intrinsics: Floats
    metres: float  # for each unit of the depth image
    world_from_camera: Floats | None
    angle_deg: float | None  # of a turntable

    def frame(self, depth: Path, colour: Path | None) -> Frame:
        depth_m = geometry.read_depth(depth) * np.float32(self.metres)
        seen = depth_m[::8, ::8][depth_m[::8, ::8] > 0]
        if seen.size and not _RANGE_M[0] < (usual_m := np.median(seen)) < _RANGE_M[1]:  # or it would pass for `empty`
            raise NextviewError(
                f"most of {depth} is about {usual_m:.3g} m away; its values times depth_scale must be millimetres"
            )
        return Frame(read_image(colour) if colour else None, depth_m, self.intrinsics)


class BopRecording:
    """If any frame has a camera pose, only those that do are offered. If none has, the first camera is the world."""

    def __init__(self, folder: Path, settle_s: float, only: int | None = None) -> None:
        self._depth = _numbered(folder / "depth")
        self._colour = _numbered(folder / "gray") | _numbered(folder / "rgb")
        self._cameras = _read_cameras(folder / CAMERAS)
        if only is not None:
            if only not in self._cameras:
                raise NextviewError(f"{folder / CAMERAS} does not list frame {only}")
            self._cameras = {only: attrs.evolve(self._cameras[only], world_from_camera=None, angle_deg=None)}
        numbers = sorted(self._cameras.keys() & self._depth.keys())
        if not numbers:
            raise NextviewError(f"{folder / 'depth'} holds none of the frames that {CAMERAS} lists")
        if len(numbers) > MAX_FRAMES:
            raise NextviewError(f"{folder} holds {len(numbers)} frames, and the limit is {MAX_FRAMES}")
        posed = {number: pose for number in numbers if (pose := self._cameras[number].world_from_camera) is not None}
        layout = Layout.sphere(np.array(list(posed.values()) or [np.eye(4)] * len(numbers)), settle_s=settle_s)
        viewpoints = tuple(
            Viewpoint(index, self._cameras[number].angle_deg, posed.get(number), number)
            for index, number in enumerate(posed or numbers)
        )
        self.setup = Setup(attrs.evolve(layout, viewpoints=viewpoints), has_depth=True)

    def frame(self, viewpoint: Viewpoint) -> Frame:
        number = self.setup.layout.viewpoints[viewpoint.index].number or 0
        return self._cameras[number].frame(self._depth[number], self._colour.get(number))


def _numbered(folder: Path) -> dict[int, Path]:
    return {int(path.stem): path for path in sorted(folder.glob("*.*")) if path.stem.isdecimal()}


def _read_cameras(path: Path) -> dict[int, DepthCamera]:
    try:
        if path.stat().st_size > _MAX_CAMERAS_BYTES:
            raise NextviewError(f"{path} is larger than the limit of {_MAX_CAMERAS_BYTES >> 20} MB")
        return {int(number): parsed_camera(values) for number, values in parse_json(path.read_bytes()).items()}
    except OSError as error:
        raise NextviewError(f"cannot read {path}: {error.strerror}") from None
    except KeyError as error:
        raise NextviewError(f"a frame in {path} has no {error.args[0]}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise NextviewError(f"{path} is not a BOP list of cameras: {error}") from None


def parsed_camera(values: dict[str, Any]) -> DepthCamera:
    def numbers(key: str, *shape: int) -> Floats:
        array = np.asarray(values[key], np.float64)
        if array.size != np.prod(shape) or not np.isfinite(array).all():
            raise ValueError(f"{key} must hold {np.prod(shape)} finite numbers")
        return array.reshape(shape)

    intrinsics, scale, pose = numbers("cam_K", 3, 3), float(values.get("depth_scale", 1.0)), None
    if not (min(intrinsics[0, 0], intrinsics[1, 1]) > 0 and 0 < scale < np.inf):
        raise ValueError("depth_scale and the focal lengths in cam_K must be positive")
    if values.get("cam_R_w2c") is not None:
        rotation = numbers("cam_R_w2c", 3, 3)
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) or np.linalg.det(rotation) < 0:
            raise ValueError("cam_R_w2c is not a rotation")
        pose = geometry.rigid(rotation.T, -rotation.T @ numbers("cam_t_w2c", 3) / 1000)
    return DepthCamera(
        intrinsics, scale / 1000, pose, float(numbers("angle_deg", 1)[0]) if "angle_deg" in values else None
    )
