"""Each way that a file gives its colours, or packs its faces."""

import json
import struct
import sys

import numpy as np
import PIL.Image
import pytest
import trimesh

import nextview
from nextview import NextviewError, geometry
from nextview.render import Model, linear

RED, GREEN, BLUE, WHITE = (200, 0, 0), (0, 200, 0), (0, 0, 200), (250, 250, 250)
CORNERS = np.array([(0, 0, 0), (0.1, 0, 0), (0, 0.1, 0)])


def quarters():
    """Red at the bottom left, green to its right, and blue above it."""
    return PIL.Image.fromarray(np.array([[BLUE, WHITE], [RED, GREEN]], np.uint8).repeat(16, 0).repeat(16, 1))


def shown(path):
    """The colour at each vertex."""
    surface = geometry.read_surface(path)
    colours = np.zeros((len(surface.vertices), 3)) if surface.colours is None else linear(surface.colours)
    if surface.texture is not None:
        printed = np.isfinite(surface.uv).all(1)
        colours[printed] = Model(surface).texels(surface.uv[printed].astype(np.float32), 0)
    return colours[np.lexsort(surface.vertices.T)]


def assert_shows(path, *colours):
    assert np.allclose(shown(path), linear(np.array(colours, np.uint8)), atol=0.03)


def triangle(z=0.0, **visual):
    return trimesh.Trimesh(CORNERS + np.array([0, 0, z]), [(0, 1, 2)], process=False, **visual)


def with_header(path, change):
    data = path.read_bytes()
    length = struct.unpack("<I", data[12:16])[0]
    change(header := json.loads(data[20 : 20 + length]))
    text, rest = json.dumps(header).encode(), data[20 + length :]
    path.write_bytes(struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text) + len(rest), len(text), b"JSON") + text + rest)


def save_obj(folder, maps, uv):
    quarters().save(folder / "my print.png")
    (folder / "a.mtl").write_text("".join(f"newmtl m{n}\n{line}\n" for n, line in enumerate(maps)))
    text = "mtllib a.mtl\n" + "".join(f"vt {u} {v}\n" for u, v in uv)
    text += "".join(f"v {x} {y} {n / 100}\n" for n in range(len(maps)) for x, y, _ in CORNERS)
    text += "".join(f"usemtl m{n}\nf {3 * n + 1}/1 {3 * n + 2}/2 {3 * n + 3}/3\n" for n in range(len(maps)))
    (folder / "a.obj").write_text(text)
    return folder / "a.obj"


UV = np.array([(0.25, 0.25), (0.75, 0.25), (0.25, 0.75)])


@pytest.mark.parametrize("material", [None, {}, {"pbrMetallicRoughness": {"baseColorFactor": [0.8, 0.8, 0.8, 1]}}])
def test_a_glbs_vertex_colours_show_with_or_without_a_material(tmp_path, material):
    def add(header):
        header["materials"], header["meshes"][0]["primitives"][0]["material"] = [material], 0

    triangle(vertex_colors=[RED, GREEN, BLUE]).export(tmp_path / "a.glb")
    if material is not None:
        with_header(tmp_path / "a.glb", add)
    assert_shows(tmp_path / "a.glb", RED, GREEN, BLUE)


def test_an_objs_vertex_colours_show_beside_a_plain_material(tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl grey\nKd 0.8 0.8 0.8\n")
    rows = np.hstack([CORNERS, np.array([RED, GREEN, BLUE]) / 255])
    vertices = "".join("v " + " ".join(map(str, row)) + "\n" for row in rows)
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{vertices}usemtl grey\nf 1 2 3\n")
    assert_shows(tmp_path / "a.obj", RED, GREEN, BLUE)


@pytest.mark.parametrize("shift", [(0, 0), (3, -2), [(0, 0), (1, 0), (-1, 2)]])
def test_textures_repeat_in_a_mesh_of_several_materials(tmp_path, shift):
    path = save_obj(tmp_path, ["map_Kd my print.png", "map_Kd my print.png", "Kd 0 0 0.784"], UV + shift)
    assert_shows(path, RED, GREEN, BLUE, RED, GREEN, BLUE, BLUE, BLUE, BLUE)


@pytest.mark.parametrize(
    ("options", "colours"),
    [
        ("-s 1 1 1 ", (RED, GREEN, BLUE)),
        ("-blendu on -bm 1.0 -o 0.5 0 0 ", (GREEN, RED, WHITE)),
        ("-s 1 3 .\\", (BLUE, WHITE, RED)),
    ],
)
def test_a_texture_maps_options_are_followed(tmp_path, options, colours):
    assert_shows(save_obj(tmp_path, [f"map_Kd {options}my print.png"], UV), *colours)


def test_a_glbs_texture_transform_is_followed(tmp_path):
    def shift(header):
        texture = header["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]
        texture["extensions"] = {"KHR_texture_transform": {"offset": [0.5, 0], "scale": [1, 3]}}

    triangle(visual=trimesh.visual.TextureVisuals(UV, image=quarters())).export(tmp_path / "a.glb")
    with_header(tmp_path / "a.glb", shift)
    assert_shows(tmp_path / "a.glb", WHITE, BLUE, GREEN)


def test_a_missing_texture_is_named(tmp_path, capsys):
    nextview.base.logs.configure(json=False, verbose=False)
    assert geometry.read_surface(save_obj(tmp_path, ["map_Kd gone.png"], UV)).texture is None
    assert "gone.png" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
@pytest.mark.parametrize("faces", [True, False])
def test_a_plys_diffuse_colours_are_its_colours(tmp_path, encoding, faces):
    colours = [RED, GREEN, BLUE]
    saved = triangle(vertex_colors=colours) if faces else trimesh.PointCloud(CORNERS, colours)
    data = saved.export(file_type="ply", encoding=encoding)
    for name in (b"red", b"green", b"blue"):
        data = data.replace(b" " + name, b" diffuse_" + name, 1)
    (tmp_path / "a.ply").write_bytes(data)
    assert_shows(tmp_path / "a.ply", *colours)


def test_draco_is_unpacked_and_another_compression_is_named(tmp_path):
    mesh = triangle(visual=trimesh.visual.TextureVisuals(UV, image=quarters()))
    (path := tmp_path / "a.glb").write_bytes(trimesh.exchange.gltf.export_glb(mesh, extension_draco=True))
    assert b"KHR_draco_mesh_compression" in path.read_bytes()
    assert_shows(path, RED, GREEN, BLUE)
    with_header(path, lambda header: header.update(extensionsRequired=["EXT_meshopt_compression"]))
    with pytest.raises(NextviewError, match="compressed with EXT_meshopt"):
        geometry.read_surface(path)


_UNITS = {
    "mm": "(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.))",
    "m": "(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT($,.METRE.))",
    "in": "(CONVERSION_BASED_UNIT('INCH',#2) LENGTH_UNIT() NAMED_UNIT(#3))",
}


def save_step(path, sides, unit):
    """A block, as a faceted solid."""
    entities = [_UNITS["mm"], "LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),#1)"]
    entities.append("DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.)")

    def new(text):
        entities.append(text)
        return f"#{len(entities)}"

    def triple(kind, values):
        return new(f"{kind}('',({','.join(f'{value:.6f}' for value in values)}))")

    block, faces = trimesh.creation.box(bounds=[(0, 0, 0), sides]), []
    points = [triple("CARTESIAN_POINT", vertex) for vertex in block.vertices]
    for face, normal in zip(block.faces, block.face_normals, strict=True):
        loop = new(f"POLY_LOOP('',({','.join(points[corner] for corner in face)}))")
        axes = new(f"AXIS2_PLACEMENT_3D('',{points[face[0]]},{triple('DIRECTION', normal)},$)")
        bound, plane = new(f"FACE_OUTER_BOUND('',{loop},.T.)"), new(f"PLANE('',{axes})")
        faces.append(new(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    shell = new(f"CLOSED_SHELL('',({','.join(faces)}))")
    solid, length = new(f"FACETED_BREP('',{shell})"), new(_UNITS[unit])
    frame = new(f"(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT(({length})) "
                "REPRESENTATION_CONTEXT('',''))")  # fmt: skip
    shape, use = new(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{frame})"), new("APPLICATION_CONTEXT('')")
    kind, stage = new(f"PRODUCT_CONTEXT('',{use},'mechanical')"), new(f"PRODUCT_DEFINITION_CONTEXT('',{use},'design')")
    product = new(f"PRODUCT('block','block','',({kind}))")
    formation = new(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    definition = new(f"PRODUCT_DEFINITION('','',{formation},{stage})")
    owner = new(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
    new(f"SHAPE_DEFINITION_REPRESENTATION({owner},{shape})")
    header = "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    data = "".join(f"#{number}={text};\n" for number, text in enumerate(entities, 1))
    path.write_text(f"ISO-10303-21;\nHEADER;\n{header}\nENDSEC;\nDATA;\n{data}ENDSEC;\nEND-ISO-10303-21;\n")


@pytest.mark.parametrize(("unit", "metres"), [("mm", 0.001), ("m", 1), ("in", 0.0254)])
def test_a_step_file_is_read_in_its_own_unit_and_frame_whatever_units_says(tmp_path, unit, metres):
    pytest.importorskip("cascadio")
    sides_m = np.array([0.02, 0.03, 0.04])
    save_step(tmp_path / "block.STP", sides_m / metres, unit)
    [source] = nextview.find_sources([tmp_path / "block.STP"])
    surface, note = source.surface_m("cm")
    assert surface.vertices.max(0) == pytest.approx(sides_m, abs=1e-6)
    assert (surface.colours, note) == (None, None)


def test_a_damaged_step_file_or_a_missing_extra_is_named_and_nothing_is_printed(tmp_path, monkeypatch, capfd):
    pytest.importorskip("cascadio")
    (tmp_path / "a.step").write_text("ISO-10303-21;\nHEADER;\nnonsense")
    with pytest.raises(NextviewError, match="damaged, or is not a STEP"):
        geometry.read_surface(tmp_path / "a.step")
    assert capfd.readouterr().out == ""
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(NextviewError, match=r"nextview\[step\]"):
        geometry.read_surface(tmp_path / "a.step")
