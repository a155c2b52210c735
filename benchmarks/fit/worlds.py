"""The libraries and episodes that the verifier is fitted on.

None of their objects is one that results are reported on: the simulator's seeds are 99 and up, the meshes are not among
ycb-spins' objects, and of coil-spins and ycb-spins only the objects in `fitted_on` are used.
"""

import functools
import itertools
import json
import re

import attrs
import cv2
import numpy as np

from nextview import read_image, read_spin
from nextview_drivers.sim import SimSettings, Turntable

VIEWS = 6
KINDS = 12  # of the simulator's household objects, which take turns
HARD = {"off_axis": 0.5, "nudge_scale": 0.15, "nudge_shift": 0.1, "nudge_elevation_deg": 5.0, "exposure": 0.8}
CROWDED = {"occluders": 6, "lamp_deg": 100.0, "white_balance": 0.3}


@attrs.frozen
class World:
    spins: dict  # name -> {angle: JPEG or PNG bytes}
    episodes: list  # (name or None, yaw, {table angle: JPEG bytes})
    obstructed: float = 0.4  # how often large obstacles are pasted into an episode
    stands_for: int | None = None  # for a large library, its size; for objects of one kind, with every kind's


def kin(name):
    """Parts that differ only in size are neither right nor wrong for the verifier: their places tell them apart."""
    return re.sub(r"(left|right)-\d+$", r"\1", name)


def fitted_on(note):
    """Whether an object, or a recording with this note in its truth, is in the half that is used for fitting."""
    name = note.split(",")[0]
    fitted = ("a_toy_airplane", "bleach_cleanser", "foam_brick", "master_chef_can", "power_drill", "apple", "softball")
    return int(name[3:]) % 4 == 0 if name.startswith("obj") else name in fitted


def recipes(data):
    """Each is how to paint its pictures, a function, and its arguments."""
    spun = {folder.name for folder in (data / "ycb-spins/objects").iterdir()}
    meshes = {folder.name: folder for folder in sorted(data.glob("ycb-[ft]*/objects/*"))}
    scans = {"meshes": tuple(meshes[name] for name in meshes if name not in spun), "width": 512, "height": 384}
    unreported = tuple(meshes[name] for name in meshes if name not in spun or fitted_on(name))
    either = None, repainting  # the simulator has twelve bright colours, and things have any
    styles = [
        *[{}, HARD, CROWDED, CROWDED | {"teaching_backdrop": "dark"}] * 2,
        {"teaching_backdrop": "busy"},
        {"mono": True},
        HARD | {"resting_poses": 1, "teaching_step_deg": 30.0, "teaching_backdrop": "dark", "count": 30},
        {"teaching_step_deg": 40.0, "count": 30, "width": 240, "height": 180},
        *[{"objects": "look-alikes"} | more for more in ({}, HARD, CROWDED, {"teaching_backdrop": "dark"})],
        *[{"objects": "parts"} | more for more in ({}, {}, {"off_axis": 0.5}, CROWDED, {"teaching_backdrop": "dark"})],
        *[scans | more for more in (CROWDED, CROWDED, HARD | {"teaching_backdrop": "dark"})],
    ]
    return [
        *[(either[seed % 2], simulated, 100 + seed, style) for seed, style in enumerate(styles)],
        *[(None, photographed, seed, data / "coil-spins") for seed in range(8)],
        *[(None, photographed, seed, data / "ycb-spins") for seed in range(12)],
        *[(None, simulated, 200 + seed, {"objects": "parts", "strangers": 0.2, "count": 16}) for seed in range(4)],
        (None, pooled, one_kind, range(KINDS), 0),
        *[(repainting, one_kind, kind, 1) for kind in range(KINDS)],
        (None, pooled, hemmed_in, range(300, 310), unreported),
        *[(None, simulated, 210 + seed, {"objects": "parts", "strangers": 0.3, "count": 60}) for seed in range(3)],
        *[(greying, one_kind, kind, 0) for kind in (1, 3, 5, 6, 11)],
    ]


def simulated(seed, style):
    style = {"count": 20, "strangers": 0.05, "relatives": 0.0, "taught_occluders": 0.0} | style
    table, rng = Turntable(SimSettings(seed=seed, **style)), np.random.default_rng(seed)
    episodes = []
    for episode in map(table.episode, range(70)):
        (truth,) = episode.truth()
        episodes.append((truth["object"], truth["yaw_deg"], _frames(episode.spin, rng)))
    spins = {source.name: source.photos for source in table.lessons()}
    return World(spins, episodes)


def one_kind(kind, draw):
    """Scores of cups, say: each is a stranger that is nearly another."""
    style = ({"exposure": 0.6}, {"off_axis": 0.25, "nudge_scale": 0.1, "lamp_deg": 80.0, "occluders": 4})[draw]
    table = Turntable(SimSettings(seed=60, count=1000, taught_occluders=0.0, **style))
    spins, rng = [table.teaching_spin(index) for index in range(kind, 1000, KINDS)], np.random.default_rng([kind, draw])
    episodes = []
    for number, spin in enumerate(spins):
        scene = table.episode((draw * KINDS + kind) * len(spins) + number).spin
        subject = attrs.evolve(scene.placed[0], thing=spin.placed[0].thing)
        frames = _frames(attrs.evolve(scene, placed=(subject, *scene.placed[1:])), rng)
        episodes.append((subject.thing.name, subject.yaw_deg, frames))
    return World({spin.placed[0].thing.name: _photos(spin) for spin in spins}, episodes, 0.15, 1000)


def pooled(make, seeds, *arguments):
    """Several worlds as one, so that some strangers share a colour or a shape with a taught object."""
    worlds = {seed: make(seed, *arguments) for seed in seeds}
    spins = {f"{name} {seed}": spin for seed, world in worlds.items() for name, spin in world.spins.items()}
    episodes = [(f"{name} {seed}", *rest) for seed, world in worlds.items() for name, *rest in world.episodes]
    return World(spins, episodes, worlds[seeds[0]].obstructed, len(spins))


def hemmed_in(seed, meshes):
    """Scanned objects, stretched and repainted, within a ring of large obstacles."""
    style = {"meshes": meshes, "width": 480, "height": 360, "occluders": 0, "strangers": 0.0, "lamp_deg": 100.0}
    table, rng = Turntable(SimSettings(seed=seed, **style)), np.random.default_rng(seed)
    toys = Turntable(SimSettings(seed=seed, count=48))
    spins = [table.teaching_spin(index) for index in range(len(meshes))]
    things = [_altered(spin.placed[0].thing, rng.uniform(0.09, 0.22), rng) for spin in spins]
    episodes = []
    for number in range(3 * len(things)):
        scene, thing = table.episode(number).spin, things[number % len(things)]
        placed, count, start = [attrs.evolve(scene.placed[0], thing=thing)], rng.integers(3, 7), rng.random()
        for order in range(count):
            other = things[(number + rng.integers(1, len(things))) % len(things)] if rng.random() < 0.3 else None
            other = _altered(other or toys.teaching_spin(rng.integers(48)).placed[0].thing, rng.uniform(0.1, 0.2), rng)
            away_m = max(_radius_m(thing) + _radius_m(other), 0.16) + rng.uniform(0, 0.04)
            at_m = away_m * np.exp(2j * np.pi * (start + (order + rng.uniform(-0.2, 0.2)) / count))
            placed.append(attrs.evolve(placed[0], thing=other, yaw_deg=rng.uniform(0, 360), at_m=at_m))
        episodes.append((thing.name, placed[0].yaw_deg, _frames(attrs.evolve(scene, placed=tuple(placed)), rng)))
    photos = {
        thing.name: _photos(attrs.evolve(spin, placed=(attrs.evolve(spin.placed[0], thing=thing),)))
        for spin, thing in zip(spins, things, strict=True)
    }
    return World(photos, episodes, 0.0)


def _altered(thing, size_m, rng):
    surface, paint = thing.model.surface, repainting(rng)
    stretch = np.exp(rng.normal(0, 0.15, 3))
    stretch *= size_m / np.ptp(surface.vertices * stretch, axis=0).max()
    surface = attrs.evolve(
        surface,
        vertices=surface.vertices * stretch,
        texture=None if surface.texture is None else paint(surface.texture),
        colours=None if surface.colours is None else paint(surface.colours[None])[0],
    )
    return attrs.evolve(thing, model=attrs.evolve(thing.model, surface=surface, gloss=rng.uniform(0, 0.4)))


def _radius_m(thing):
    return np.ptp(thing.model.box, axis=0)[:2].max() / 2


def repainting(rng):
    """A function that gives any RGB picture other hues, and duller, darker colours."""
    turn, _ = cv2.Rodrigues(np.full(3, rng.uniform(0, 2 * np.pi) / np.sqrt(3)))
    matrix = 1 / 3 + rng.uniform(0.4, 1.1) * (turn - 1 / 3)
    curve = (255 * np.linspace(0, 1, 256) ** rng.uniform(0.9, 1.7)).round().astype(np.uint8)
    return lambda image: cv2.LUT(cv2.transform(image, matrix), curve)


def greying(_):
    return lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _photos(spin):
    return {angle: _encoded(spin.photo(angle), ".jpg") for angle in range(0, 360, 20)}


def _frames(spin, rng):
    return {angle: _worn(spin.photo(angle), rng) for angle in range(0, 360, 360 // VIEWS)}


def photographed(seed, folder):
    """Real photos, as they are or mirrored and with their colour channels swapped, which makes other objects."""
    rng, mirror = np.random.default_rng(seed), -1 if seed % 2 else 1
    channels = list(list(itertools.permutations(range(3)))[seed % 6])

    def changed(path):
        image = np.ascontiguousarray(read_image(path)[:, ::mirror, channels])
        return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if seed == 7 else image

    spins = {
        spin.name: {mirror * angle % 360: _encoded(changed(path), ".png") for angle, path in read_spin(spin)[0].items()}
        for spin in sorted((folder / "objects").iterdir())
        if fitted_on(spin.name)
    }
    episodes = []
    for case, (truth,) in json.loads((folder / "truth.json").read_text()).items():
        if fitted_on(truth["note"]):
            photos = list(read_spin(folder / "recordings" / case)[0].items())[seed % 3 :: 3]
            shift, zoom = rng.normal(0, 0.015, 2), np.exp(rng.normal(0.015, 0.03))
            gain, frames = np.exp(rng.normal(0, 0.03, 3) + rng.normal(0, 0.1)), {}
            for angle, path in photos:
                image = changed(path)
                size = np.array(image.shape[1::-1])
                nudge = cv2.getRotationMatrix2D(size / 2, 0, zoom) + np.c_[np.zeros((2, 2)), shift * size]
                image = cv2.warpAffine(image, nudge, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
                lit = image * (gain if image.ndim == 3 else gain[0])
                frames[mirror * angle % 360] = _encoded(lit.clip(0, 255).astype(np.uint8), ".png")
            episodes.append((truth["object"], mirror * (truth["yaw_deg"] or 0) % 360, frames))
    return World(spins, episodes, obstructed=0.1)


@functools.cache
def cut_outs():
    """RGBA pictures of objects that no world is taught."""
    table, pictures = Turntable(SimSettings(seed=99, count=60, width=480, height=360, teaching_backdrop="dark")), []
    for spin in map(table.teaching_spin, range(60)):
        mask = spin.mask(30).astype(np.uint8) * 255
        x, y, width, height = cv2.boundingRect(mask)
        pictures.append(np.dstack([spin.photo(30), cv2.erode(mask, None)])[y : y + height, x : x + width])
    return pictures


def obstructed(photo, box, obstacles, rng):
    """With one obstacle in front of the object's box or near it, and the others further to the sides."""
    height, width = photo.shape[:2]
    photo = photo.astype(np.float32)
    for order, obstacle in enumerate(obstacles[::-1]):
        scale = rng.uniform(0.17, 0.3) * width / np.sqrt(obstacle.shape[0] * obstacle.shape[1])
        clear = (scale * obstacle.shape[1] + 0.8 * box[2] * width) / 2
        aside = rng.uniform(0, 1.1) if order == len(obstacles) - 1 else rng.uniform(0.8, 1.8)
        middle = (0.5 + box[0]) * width + rng.choice([-1, 1]) * aside * clear
        foot = height / 2 + (box[1] + 0.4 * box[3] + rng.uniform(0.03, 0.14) - 0.1 * max(aside - 1, 0)) * width
        placing = [[scale, 0, middle - scale * obstacle.shape[1] / 2], [0, scale, foot - scale * obstacle.shape[0]]]
        layer = cv2.GaussianBlur(cv2.warpAffine(obstacle, np.array(placing), (width, height)), (3, 3), 0.5)
        colour = (layer[..., :3] * rng.uniform(0.8, 1.25) + rng.normal(0, 2, (height, width, 1))).astype(np.float32)
        alpha = layer[..., 3] / np.float32(255)
        photo += alpha[..., None] * (colour - photo) if photo.ndim == 3 else alpha * (colour.mean(2) - photo)
    return photo.clip(0, 255).astype(np.uint8)


def _worn(photo, rng):
    """As another lens and another encoder might give it."""
    if rng.random() < 0.25:
        photo = cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.4, 1.0))
    if rng.random() < 0.3:
        photo = (255 * (photo / 255) ** np.exp(rng.normal(0, 0.12))).astype(np.uint8)
    return _encoded(photo, ".jpg", cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 99)))


def _encoded(image, kind, *options):
    return cv2.imencode(kind, image[..., ::-1] if image.ndim == 3 else image, options)[1].tobytes()
