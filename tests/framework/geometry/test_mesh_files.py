"""Meshes and clouds as people save them."""

import numpy as np
import PIL.Image
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

import nextview
from nextview import NextviewError, geometry
from support.tables import body, error_m, laid, record, step

QUADS = "".join(f"v {x} {y} {z}\n" for x in (0, 0.1) for y in (0, 0.06) for z in (0, 0.2)) + (
    "f 1 2 4 3\nf 5 7 8 6\nf 1 5 6 2\nf 3 4 8 7\nf 1 3 7 5\nf 2 6 8 4\n"
)
Y_UP = geometry.rigid([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
FAR = geometry.rigid(None, (1, -0.5, 0.3))


def read(path, units=None):
    [source] = nextview.find_sources([path])
    return source.surface_m(units)


def save_cloud(path, normals=False):
    points, faces = trimesh.sample.sample_surface(mesh := step(), 20_000, seed=0)
    if path.suffix == ".ply":
        return trimesh.PointCloud(points).export(path)
    fields = ("x", "y", "z", "normal_x", "normal_y", "normal_z")[: 3 + 3 * normals]
    table = np.hstack([points, mesh.face_normals[faces]])[:, : len(fields)]
    table[::50] = np.nan
    return PointCloud.from_points(table, fields, [np.float32] * len(fields)).save(path, Encoding.BINARY_COMPRESSED)


def inverted(path):
    mesh = step()
    mesh.faces = np.where(np.arange(len(mesh.faces))[:, None] % 3, mesh.faces[:, ::-1], mesh.faces)
    mesh.export(path)


def without_its_mtl(path):
    text = "mtllib gone.mtl\nusemtl paint\n" + trimesh.exchange.obj.export_obj(step())
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("scene"), laid(body("step", 0.05, 0, 70)), (22, 26, 33))


@pytest.mark.parametrize(
    ("file", "save", "file_from_step"),
    [
        ("no mtl.obj", without_its_mtl, np.eye(4)),
        ("inverted.ply", inverted, np.eye(4)),
        ("y up.glb", lambda path: step().apply_transform(Y_UP).export(path), Y_UP),
        ("零件.STL", lambda path: step().apply_scale(1000).export(path, "stl"), np.eye(4)),
        ("far.obj", lambda path: step().apply_transform(FAR).export(path), FAR),
        ("points.ply", save_cloud, np.eye(4)),
        ("points.pcd", lambda path: save_cloud(path, normals=True), np.eye(4)),
    ],
)
def test_every_way_of_saving_a_shape_gives_its_pose_in_the_files_own_frame(
    tmp_path, recording, file, save, file_from_step
):
    save(tmp_path / file)
    library = nextview.teach(tmp_path / "library", tmp_path / file).library
    [decision] = nextview.identify(library, recording)
    assert decision.object == (tmp_path / file).stem
    assert error_m(library, decision, body("step", 0.05, 0, 70).pose @ np.linalg.inv(file_from_step)) < 0.003


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"# caf\xe9\n"])
def test_quads_become_triangles_whatever_the_text_encoding(tmp_path, start):
    (tmp_path / "box.obj").write_bytes(start + QUADS.encode())
    surface, _ = read(tmp_path / "box.obj")
    assert trimesh.Trimesh(surface.vertices, surface.faces).area == pytest.approx(2 * (0.006 + 0.02 + 0.012))


def test_millimetres_are_converted_and_the_user_is_told(tmp_path):
    step().apply_scale(1000).export(tmp_path / "part.stl")
    [note] = nextview.teach(tmp_path / "library", tmp_path / "part.stl").advice
    assert "millimetres" in note.text


def test_an_ambiguous_size_asks_for_units_and_teaches_nothing(tmp_path):
    step().apply_scale(100).export(tmp_path / "part.stl")
    with pytest.raises(NextviewError, match=r"part\.stl.*--units"):
        nextview.teach(tmp_path / "library", tmp_path / "part.stl")
    assert not (tmp_path / "library").exists()
    assert read(tmp_path / "part.stl", "cm")[0].size == pytest.approx(0.14)


def test_the_parts_of_a_scene_keep_their_places_and_their_textures(tmp_path):
    scene = trimesh.Scene()
    for x, colour in ((0, (200, 0, 0)), (0.1, (0, 0, 200))):
        part = trimesh.creation.box((0.05, 0.05, 0.05))
        part.visual = trimesh.visual.TextureVisuals(np.full((8, 2), 0.5), image=PIL.Image.new("RGB", (8, 8), colour))
        scene.add_geometry(part, transform=geometry.rigid(None, (x, 0, 0)))
    scene.export(tmp_path / "pair.glb")
    field = geometry.Shape.from_surface(read(tmp_path / "pair.glb")[0]).field
    assert np.allclose(field.colours[field.points[:, 0] < 0.05], (200, 0, 0), atol=5)
    assert np.allclose(field.colours[field.points[:, 0] > 0.05], (0, 0, 200), atol=5)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("empty.obj", b"", "empty"),
        ("empty.stl", b"solid a\nendsolid a\n", "empty"),
        ("flat.obj", b"v 0 0 0\nv 0.1 0 0\nv 0.2 0 0\nf 1 2 3\n", "too little"),
        ("wild.obj", b"v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nf 1 2 9\n", "damaged"),
        ("wild.ply", b"ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
         b"element face 1\nproperty list uchar int vertex_indices\nend_header\n"
         b"0 0 0\n1 0 0\n0 1 0\n3 0 1 9\n", "damaged"),
        ("noise.glb", bytes(range(256)), "damaged"),
        ("noise.pcd", bytes(range(256)), "damaged"),
        ("huge.ply", b"ply\nformat binary_little_endian 1.0\nelement vertex 4000000000\nend_header\n", "limit"),
        ("huge.pcd", b"FIELDS x y z\nPOINTS 4000000000\nDATA binary\n", "limit"),
        ("house.obj", QUADS.replace("0.2", "9000").encode(), "1.5 m"),
    ],
)  # fmt: skip
def test_a_bad_file_is_named_with_its_cause(tmp_path, file, content, cause):
    (tmp_path / file).write_bytes(content)
    with pytest.raises(NextviewError) as raised:
        read(tmp_path / file)
    assert file in str(raised.value)
    assert cause in str(raised.value).replace(str(tmp_path / file), "")


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.stl").open("wb") as file:
        file.truncate(2**29)
    with pytest.raises(NextviewError, match="limit is 256 MB"):
        read(tmp_path / "big.stl")


def test_a_sheet_can_be_taught_but_a_wire_leaves_the_library_as_it_was(tmp_path):
    (tmp_path / "sheet.obj").write_text("v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nf 1 2 3\n")
    (tmp_path / "wire.obj").write_text("v 0 0 0\nv 0.02 0 0\nv 0 0.0001 0\nf 1 2 3\n")
    nextview.teach(tmp_path / "library", tmp_path / "sheet.obj")
    with pytest.raises(NextviewError, match=r"wire\.obj has too little surface"):
        nextview.teach(tmp_path / "library", tmp_path / "wire.obj")
    assert nextview.Library.open(tmp_path / "library").names == ("sheet",)


@pytest.mark.parametrize(
    ("files", "given", "names"),
    [
        (["a/mug/textured.obj", "a/mug/texture.jpg", "a/tin/x.ply", "a/tin/x.stl"], "a", ["mug", "tin"]),
        (["mug/textured.obj", "mug/textures/a.png", "mug/._textured.obj"], "mug", ["mug"]),
        (["mug/textured.obj"], "mug/textured.obj", ["mug"]),
        (["a/nut.stl", "a/bolt.STL", "a/mug/m.obj"], "a", ["bolt", "nut", "mug"]),
        (["meshes/nut.stl"], "meshes", ["nut"]),
    ],
)
def test_objects_are_named_by_their_folder_or_their_file(tmp_path, files, given, names):
    for file in files:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    assert [source.name for source in nextview.find_sources([tmp_path / given])] == names
