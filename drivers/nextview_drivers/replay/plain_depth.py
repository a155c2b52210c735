"""Depth images with one camera's intrinsics beside them, and no poses."""

from pathlib import Path

import attrs
import numpy as np
import PIL.Image
from natsort import natsorted

from nextview import Frame, Layout, NextviewError, Setup, Viewpoint, geometry, parse_json
from nextview_drivers.replay.depth import CAMERAS, MAX_FRAMES, DepthCamera, parsed_camera

_CAMERA_FILES = "camera.json", "cam_K.txt"
_PICTURES = ".png", ".tif", ".tiff", ".pgm", ".jpg", ".jpeg"
_COLOUR = "rgb", "color", "colour", "gray"
_LARGEST_NUMBER = 2**31  # a larger one in a frame's name is a time


def unposed(numbers: list[int], settle_s: float) -> Setup:
    """For frames whose first camera is the world."""
    layout = Layout.sphere(np.tile(np.eye(4), (len(numbers), 1, 1)), settle_s=settle_s)
    viewpoints = tuple(Viewpoint(index, None, None, number) for index, number in enumerate(numbers))
    return Setup(attrs.evolve(layout, viewpoints=viewpoints), has_depth=True)


class PlainDepthRecording:
    def __init__(self, camera: DepthCamera, pairs: list[tuple[Path, Path | None]], settle_s: float) -> None:
        self._camera, self._pairs = camera, pairs
        stems = [depth.stem for depth, _ in pairs]
        numbered = all(stem.isdecimal() and int(stem) < _LARGEST_NUMBER for stem in stems)
        self.setup = unposed(list(map(int, stems) if numbered else range(len(stems))), settle_s)

    def frame(self, viewpoint: Viewpoint) -> Frame:
        return self._camera.frame(*self._pairs[viewpoint.index])


def plain_depth(path: Path, settle_s: float) -> PlainDepthRecording | None:
    """None if `path` is neither a depth image nor a folder of that kind."""
    folder = path if path.is_dir() else path.parent
    camera = next((file for name in _CAMERA_FILES if (file := folder / name).exists()), None)
    if not path.is_dir():
        depths = [path] if _is_depth(path, has_camera=camera is not None) else []
    elif (folder / CAMERAS).exists():
        return None
    elif (folder / "depth").is_dir():
        if not (depths := _pictures(folder / "depth")):
            raise NextviewError(f"{folder / 'depth'} holds no depth images")
    else:
        depths = [each for each in _pictures(folder) if "depth" in each.stem.lower() and _is_depth(each)]
    if not depths:
        return None
    if camera is None:
        raise NextviewError(
            f"{depths[0]} is a depth image, which needs its camera's intrinsics; put in {folder} a camera.json such as "
            f'{{"cam_K": [fx, 0, cx, 0, fy, cy, 0, 0, 1], "depth_scale": 1}}, a cam_K.txt or a {CAMERAS}; '
            "if it is a photo, save it with 8 bits"
        )
    if len(depths) > MAX_FRAMES:
        raise NextviewError(f"{folder} holds {len(depths)} frames, and the limit is {MAX_FRAMES}")
    return PlainDepthRecording(_read_camera(camera), _with_colour(depths, folder), settle_s)


def refuse_a_mesh_among_pictures(file: Path) -> None:
    """It is far more often the object's model than the scene."""
    if _pictures(file.parent) and geometry.read_surface(file).faces is not None:
        raise NextviewError(
            f"{file.parent} holds both pictures and the mesh {file.name}; move the mesh, or name it if it is the scene"
        )


def _pictures(folder: Path) -> list[Path]:
    return natsorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _PICTURES)


def _is_depth(path: Path, has_camera: bool = False) -> bool:
    """A deep grey image may also be a photo, but a photo has no holes, where a depth camera writes 0."""
    try:
        with PIL.Image.open(path) as file:
            deep = file.mode.startswith(("I", "F"))
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return "depth" in path.stem.lower() and path.suffix.lower() in _PICTURES  # reading it will name the damage
    return deep and (has_camera or "depth" in f"{path.parent.name} {path.stem}".lower() or _has_holes(path))


def _has_holes(path: Path) -> bool:
    """Zeros, with no values near them, as a camera has a least range."""
    values = geometry.read_depth(path)
    return bool(values.any() and not values.all() and values[values > 0].min() > 0.1 * np.median(values[values > 0]))


def _with_colour(depths: list[Path], folder: Path) -> list[tuple[Path, Path | None]]:
    """Each depth image's colour has its name, with `rgb` for `depth`; or else its place in a folder of as many."""
    apart = next((_pictures(folder / name) for name in _COLOUR if (folder / name).is_dir()), [])
    if depths[0].parent == folder:
        apart = []
    named = {path.stem.lower(): path for path in apart or _pictures(folder) if path not in depths}
    colours = [
        next((named[stem] for word in _COLOUR if (stem := depth.stem.lower().replace("depth", word)) in named), None)
        for depth in depths
    ]
    if apart and not any(colours):
        if len(apart) != len(depths):
            raise NextviewError(f"the files in {apart[0].parent} match those in depth/ in neither name nor count")
        return list(zip(depths, apart, strict=True))
    return list(zip(depths, colours, strict=True))


def _read_camera(path: Path) -> DepthCamera:
    try:
        text = path.read_text("utf-8-sig")
        values = parse_json(text) if path.suffix == ".json" else {"cam_K": text.replace(",", " ").split()}
        return parsed_camera({"cam_K": values["cam_K"], "depth_scale": values.get("depth_scale", 1.0)})
    except KeyError:
        raise NextviewError(f"{path} has no cam_K: the nine numbers fx, 0, cx, 0, fy, cy, 0, 0, 1") from None
    except (ValueError, TypeError) as error:
        raise NextviewError(f"{path} does not give a camera's intrinsics: {error}") from None
