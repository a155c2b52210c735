"""Mesh files through trimesh, with the ways of giving colour that it passes over."""

import importlib.util
import io
import json
import logging
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import trimesh

from nextview.base.arrays import Floats, Image
from nextview.base.documents import parse_json
from nextview.base.errors import NextviewError
from nextview.base.logs import get_logger

_TEXTURE_SIDE = 1024
_MARGIN = 0.002  # of a texture's side; keeps a face from showing the next texture in an atlas
_NUMBER = r"[-+]?[\d.]+(?:e[-+]?\d+)?"
_MAP_OPTION = re.compile(
    rf"-(s|o|t|mm|bm|boost|texres)((?:\s+{_NUMBER}){{1,3}})\s+|-(?:blend[uv]|cc|clamp|imfchan|type)\s+\w+\s+", re.I
)
_UNREAD_EXTENSIONS = ("EXT_meshopt_compression", "KHR_meshopt_compression", "KHR_texture_basisu")

logging.getLogger("trimesh").setLevel(logging.CRITICAL)  # it logs tracebacks for what it then copes with


def read_parts(path: Path, step: bool) -> list[Any]:
    """trimesh's meshes and clouds, each in its place."""
    kind, data = path.suffix[1:].lower(), path.read_bytes()
    if step:
        kind, data = "glb", _tessellated(data, path)
    elif kind == "obj":
        data = data.removeprefix(b"\xef\xbb\xbf")
    elif kind == "ply":
        data = _with_usual_colour_names(data)
    elif kind == "gltf":
        data = _gltf_header(data, path)
    elif kind == "glb":
        magic, _, _, length, chunk = struct.unpack("<4sIII4s", data[:20])
        header, rest = _gltf_header(data[20 : 20 + length], path), data[20 + length :]
        data = struct.pack("<4sIII4s", magic, 2, 20 + len(header) + len(rest), len(header), chunk) + header + rest
    return list(trimesh.load_scene(io.BytesIO(data), kind, _Beside(path), process=False).dump())


def paint(mesh: Any) -> dict[str, Any]:
    """A mesh's `colours`, or its `uv` and `texture`, or neither."""
    visual = mesh.visual
    if visual.kind in ("vertex", "face"):
        return {"colours": np.array(visual.vertex_colors)[:, :3]}
    if visual.kind != "texture":
        return {}
    material = visual.material
    picture = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    own = visual.vertex_attributes.get("color", mesh.vertex_attributes.get("color"))
    varied = own is not None and np.ptp(own[:, :3], axis=0).any()
    colour = np.asarray(material.main_color)[:3]
    # In place of a missing texture, trimesh supplies a tiny grey one.
    if picture is not None and visual.uv is not None and max(picture.size) > 2:
        picture = picture.convert("RGB")
        picture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
        texture = np.asarray(picture)
        if not varied or np.ptp(texture, (0, 1)).any():
            return {"uv": _transformed(np.array(visual.uv), material), "texture": texture}
        colour = texture[0, 0]
    if varied:  # the material tints them
        white = np.iinfo(own.dtype).max if own.dtype.kind == "u" else 1
        return {"colours": (own[:, :3] / white * colour / max(colour.max(), 1) * 255).round().clip(0, 255).astype("u1")}
    return {"colours": np.tile(colour.astype(np.uint8), (len(mesh.vertices), 1))}


def atlas(textures: Sequence[Image], uvs: Sequence[Floats]) -> tuple[Image, list[Floats]]:
    """Textures side by side, each repeated as often as its coordinates ask, and those coordinates in the whole."""
    side, tiles, placed = max(4 * _TEXTURE_SIDE // max(len(textures), 8), 2), [], []
    for index, (texture, uv) in enumerate(zip(textures, map(np.nan_to_num, uvs), strict=True)):
        first = np.floor(uv.min(0) + _MARGIN)
        repeats = np.maximum(np.ceil(uv.max(0) - _MARGIN) - first, 1)
        across, down = np.minimum(repeats, side).astype(int).tolist()
        once = PIL.Image.fromarray(texture).resize((-(-side // across), -(-side // down)))
        tiles.append(np.asarray(PIL.Image.fromarray(np.tile(np.asarray(once), (down, across, 1))).resize((side, side))))
        within = ((uv - first) / repeats).clip(_MARGIN, 1 - _MARGIN)
        placed.append((within + np.array([index, 0])) / [len(textures), 1])
    return np.hstack(tiles), placed


class _Beside(trimesh.resolvers.FilePathResolver):
    """The files that a mesh names."""

    def __init__(self, mesh: Path) -> None:
        super().__init__(str(mesh))
        self._mesh = mesh

    def get(self, name: str) -> bytes:
        try:
            data: bytes = super().get(name.replace("\\", "/"))
        except (OSError, ValueError):
            get_logger().warning(f"{self._mesh} names {name!r}, which is not in its folder; any colours in it are lost")
            raise FileNotFoundError(2, f"{name!r} is not in its folder") from None
        if not name.lower().endswith(".mtl"):
            return data
        return re.sub(r"(?im)^\s*map_Kd\s+(.*)", _without_options, trimesh.util.decode_text(data)).encode()


def _tessellated(step: bytes, path: Path) -> bytes:
    """As a GLB, in metres. In a process of its own, since Open CASCADE prints its complaints among the results."""
    if not importlib.util.find_spec("cascadio"):
        raise NextviewError(f"{path} is a STEP file; to read those, pip install 'nextview[step]'")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.step").write_bytes(step)
        program = "import cascadio; cascadio.step_to_glb('a.step', 'a.glb')"
        subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, check=False)
        if not (glb := Path(folder, "a.glb")).exists():
            raise NextviewError(f"{path} is damaged, or is not a STEP file with a solid or a surface")
        return glb.read_bytes()


def _without_options(line: re.Match[str]) -> str:
    """trimesh takes all that follows `map_Kd` for a file's name, and keeps the keys that it does not know."""
    rest, given = line[1], dict[str, list[float]]()
    while option := _MAP_OPTION.match(rest):
        rest, given[(option[1] or "").lower()] = rest[option.end() :], list(map(float, (option[2] or "").split()))
    (across, down), (right, up) = [*given.get("s", ()), 1, 1][:2], [*given.get("o", ()), 0, 0][:2]
    return f"map_Kd {rest}\ntexture_from_uv {across} 0 {right} 0 {down} {up}"


def _with_usual_colour_names(ply: bytes) -> bytes:
    header, end, body = ply.partition(b"end_header")
    if re.search(rb"property\s+\w+\s+red\s", header):
        return ply
    for name in (b"red", b"green", b"blue"):
        header = re.sub(rb"(property\s+\w+\s+)(?:diffuse_%b|%b)(?=\s)" % (name, name[:1]), rb"\g<1>" + name, header)
    return header + end + body


def _gltf_header(text: bytes, path: Path) -> bytes:
    """With each texture's transform as its material's name, which is all of it that trimesh would keep."""
    header = parse_json(text)
    for extension in _UNREAD_EXTENSIONS:
        if extension in header.get("extensionsRequired", ()):
            raise NextviewError(f"{path} is compressed with {extension}, which is not read; export it without that")
    materials = header.setdefault("materials", [])
    for material in materials:
        texture = material.get("pbrMetallicRoughness", {}).get("baseColorTexture", {})
        given = texture.get("extensions", {}).get("KHR_texture_transform", {})
        (across, down), (right, lower) = given.get("scale", (1, 1)), given.get("offset", (0, 0))
        cos, sin = np.cos(given.get("rotation", 0)), np.sin(given.get("rotation", 0))
        v_down = np.array([[cos * across, sin * down, right], [-sin * across, cos * down, lower], [0, 0, 1]])
        flip = np.array([[1, 0, 0], [0, -1, 1], [0, 0, 1]])
        material["name"] = "texture_from_uv " + " ".join(map(str, (flip @ v_down @ flip)[:2].ravel()))
    materials.append({"pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 1]}})
    for part in (part for mesh in header.get("meshes", ()) for part in mesh["primitives"]):
        if "COLOR_0" in part["attributes"]:  # with no material, trimesh would cut 16-bit colours to their low bytes
            part.setdefault("material", len(materials) - 1)
    text = json.dumps(header).encode()
    return text + b" " * (-len(text) % 4)


def _transformed(uv: Floats, material: Any) -> Floats:
    key, *named = str(material.name).split() or [""]
    numbers = named if key == "texture_from_uv" else getattr(material, "kwargs", {}).get("texture_from_uv")
    if not numbers:
        return uv
    texture_from_uv = np.array(numbers, float).reshape(2, 3)
    return np.asarray(uv[:, :2] @ texture_from_uv[:, :2].T + texture_from_uv[:, 2])
