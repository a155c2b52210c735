"""The libraries and episodes that the verifier is fitted on.

The simulator's seeds are 60, and 99 and up. Of the data sets, only the objects that `split.fitted_on` names are used.
"""

import functools
import itertools
import json
import re

import attrs
import cv2
import drawn
import numpy as np
from split import fitted_on

from nextview import read_image, read_spin
from nextview_drivers.sim import SimSettings, Turntable
from nextview_plugins.matchers.templates.pyramid import as_rgb

ANGLES = 0, 80, 180, 260  # of an episode's views
KINDS = 12  # of the simulator's household objects, which take turns
HARD = {"off_axis": 0.5, "nudge_scale": 0.15, "nudge_shift": 0.1, "nudge_elevation_deg": 5.0, "exposure": 0.8}
CLEAR = {"occluders": 0, "backdrop": "light", "off_axis": 0.05, "nudge_scale": 0.04, "lamp_deg": 25.0}
CROWDED = {"occluders": 6, "lamp_deg": 100.0, "white_balance": 0.3}


@attrs.frozen
class World:
    spins: dict  # name -> {angle: JPEG or PNG bytes}
    episodes: list  # (name or None, yaw, {table angle: JPEG bytes})
    obstructed: float = 0.25  # how often large obstacles are pasted into an episode


def kin(name):
    """Parts that differ only in size are neither right nor wrong for the verifier: their places tell them apart."""
    return re.sub(r"(left|right)-\d+$", r"\1", name)


def recipes(data):
    """By name: how to paint its pictures, a function, and its arguments."""
    spun = {folder.name for folder in (data / "ycb-spins/objects").iterdir()}
    meshes = {folder.name: folder for folder in sorted(data.glob("ycb-[ft]*/objects/*"))}
    unreported = tuple(meshes[name] for name in meshes if name not in spun or fitted_on(name))
    scans = {"meshes": unreported, "width": 400, "height": 300}
    either = None, repainting  # the simulator has twelve bright colours, and things have any
    styles = [
        *[{}, HARD, CROWDED, CROWDED | {"teaching_backdrop": "dark"}, {"teaching_backdrop": "busy"}, {"mono": True}],
        *[{"teaching_step_deg": 30.0}, CLEAR | {"teaching_step_deg": 45.0}],
        *[{"objects": "look-alikes", "count": 12} | more for more in ({}, HARD, CLEAR)],
        *[
            {"objects": "parts"} | more
            for more in ({}, {"off_axis": 0.4}, CROWDED, CLEAR, {"teaching_backdrop": "dark"})
        ],
        *[scans | more for more in (CROWDED, CLEAR | {"teaching_step_deg": 45.0})],
    ]
    return {
        **{f"sim-{k}": (either[k % 2], simulated, 100 + k, style) for k, style in enumerate(styles)},
        **{f"kind-{k}": (either[k % 2], one_kind, k, k % 3) for k in range(KINDS)},
        **{f"grey-{k}": (greying, one_kind, k, 2) for k in (1, 5, 6)},
        **{f"hemmed-{k}": (None, hemmed_in, 300 + k, unreported) for k in range(3)},
        **{f"siblings-{k}": (None, siblings, 400 + k, unreported, (45, 30, 20, 45)[k % 4]) for k in range(4)},
        **{f"flat-{k}": (None, flat, 500 + k) for k in range(3)},
        **{f"coil-{k}": (None, photographed, k, data / "coil-spins") for k in range(4)},
        **{f"ycb-{k}": (None, photographed, k, data / "ycb-spins") for k in range(6)},
        **{f"eth-{k}": (None, photographed, k, data / "eth-spins") for k in range(4)},
        **{f"swapped-{k}": (None, swapped, k, data / "eth-spins") for k in range(3)},
        **{
            f"parts-{k}": (None, simulated, 200 + k, {"objects": "parts", "strangers": 0.3, "count": 24})
            for k in range(4)
        },
    }


def siblings(seed, meshes, step_deg):
    """Scanned objects alone on the table, each in three slightly different shapes and tints, as fruit and toys come."""
    style = CLEAR | {"meshes": meshes, "width": 360, "height": 270, "teaching_backdrop": "dark", "backdrop": "dark"}
    table, rng = Turntable(SimSettings(seed=seed, strangers=0.0, **style)), np.random.default_rng(seed)
    spins, episodes = {}, []
    for index in rng.permutation(len(meshes))[:8].tolist():
        spin = table.teaching_spin(index)
        for member in range(3):
            thing = _altered(spin.placed[0].thing, 0.22, rng, 0.07, 0.06)
            name = f"{thing.name} {member}"
            spins[name] = _photos(attrs.evolve(spin, placed=(attrs.evolve(spin.placed[0], thing=thing),)), step_deg)
            for _ in range(2):
                scene = table.episode(len(episodes)).spin
                scene = attrs.evolve(scene, placed=(attrs.evolve(scene.placed[0], thing=thing),))
                episodes.append((name, scene.placed[0].yaw_deg, _frames(scene, rng)))
    return World(spins, episodes, 0.0)


def flat(seed):
    rng, spins, episodes = np.random.default_rng(seed), {}, []
    way, step_deg = rng.choice([-1, 1]), (20, 30)[seed % 2]
    for number in range(7):
        pictures, backdrop = drawn.family(rng, 4)
        for member, picture in enumerate(pictures):
            name = f"flat {number} {member}"
            spins[name] = {
                angle: _encoded(drawn.photo(picture, backdrop, way * angle, rng), ".jpg")
                for angle in range(0, 360, step_deg)
            }
            for _ in range(2):
                yaw, offset = rng.uniform(0, 360), rng.normal(0, 0.02) * np.exp(2j * np.pi * rng.random())
                light = np.exp(rng.normal(0, 0.1)), np.exp(rng.normal(0, 0.015))
                frames = {
                    angle: drawn.photo(
                        picture,
                        backdrop,
                        way * (yaw + angle),
                        rng,
                        offset * np.exp(-1j * way * np.radians(angle)),
                        *light,
                    )
                    for angle in ANGLES
                }
                episodes.append((name, yaw, {angle: _worn(frame, rng) for angle, frame in frames.items()}))
    return World(spins, episodes, 0.1)


def simulated(seed, style):
    style = {"count": 16, "strangers": 0.05, "relatives": 0.0, "taught_occluders": 0.0} | style
    table, rng = Turntable(SimSettings(seed=seed, **style)), np.random.default_rng(seed)
    episodes = []
    for episode in map(table.episode, range(50)):
        (truth,) = episode.truth()
        episodes.append((truth["object"], truth["yaw_deg"], _frames(episode.spin, rng)))
    spins = {source.name: source.photos for source in table.lessons()}
    return World(spins, episodes, 0.25 * bool(style.get("occluders", 1)))


def one_kind(kind, draw):
    """Scores of cups, say: each is a stranger that is nearly another."""
    style = ({"exposure": 0.6}, {"off_axis": 0.25, "nudge_scale": 0.1, "lamp_deg": 80.0, "occluders": 4}, CLEAR)[draw]
    table = Turntable(SimSettings(seed=60, count=1000, taught_occluders=0.0, **style))
    spins, rng = (
        [table.teaching_spin(index) for index in range(kind, 1000, KINDS)[:40]],
        np.random.default_rng([kind, draw]),
    )
    episodes = []
    for number, spin in enumerate(spins):
        scene = table.episode((draw * KINDS + kind) * len(spins) + number).spin
        subject = attrs.evolve(scene.placed[0], thing=spin.placed[0].thing)
        frames = _frames(attrs.evolve(scene, placed=(subject, *scene.placed[1:])), rng)
        episodes.append((subject.thing.name, subject.yaw_deg, frames))
    return World({spin.placed[0].thing.name: _photos(spin) for spin in spins}, episodes, 0.1 * (draw < 2))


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


def _altered(thing, size_m, rng, stretching=0.15, tinting=None):
    surface, paint = thing.model.surface, repainting(rng)
    if tinting:
        paint = functools.partial(cv2.transform, m=np.eye(3) + rng.normal(0, tinting, (3, 3)))
        upwards = surface.vertices[:, 2:] / surface.vertices[:, 2].max()
        swell = 1 + rng.choice([-1, 1], 2) * rng.uniform(0.06, 0.15, 2) * np.sin(
            rng.uniform(2, 6) * upwards + rng.uniform(0, 6)
        )
        surface = attrs.evolve(surface, vertices=surface.vertices * np.c_[swell, np.ones(len(swell))])
    stretch = np.exp(rng.normal(0, stretching, 3))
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


def _photos(spin, step_deg=20):
    return {angle: _encoded(spin.photo(angle), ".jpg") for angle in range(0, 360, step_deg)}


def _frames(spin, rng):
    return {angle: _worn(spin.photo(angle), rng) for angle in ANGLES}


def photographed(seed, folder):
    """Real photos, as they are or mirrored and with their colour channels swapped, which makes other objects."""
    rng, mirror = np.random.default_rng(seed), -1 if seed % 2 else 1
    channels = list(list(itertools.permutations(range(3)))[seed % 6])

    def changed(path):
        return np.ascontiguousarray(as_rgb(read_image(path))[:, ::mirror, channels])

    spins = {
        spin.name: {mirror * angle % 360: _encoded(changed(path), ".png") for angle, path in read_spin(spin)[0].items()}
        for spin in sorted((folder / "objects").iterdir())
        if fitted_on(spin.name)
    }
    episodes = []
    for case, (truth,) in json.loads((folder / "truth.json").read_text()).items():
        if fitted_on(truth["note"]):
            photos = list(read_spin(folder / "recordings" / case)[0].items())
            photos = [photos[(seed + len(photos) * k // len(ANGLES)) % len(photos)] for k in range(len(ANGLES))]
            alter = _another_day(rng, much=bool(seed))
            frames = {mirror * angle % 360: _encoded(alter(changed(path)), ".png") for angle, path in photos}
            episodes.append((truth["object"], mirror * (truth["yaw_deg"] or 0) % 360, frames))
    return World(spins, episodes, obstructed=0.0)


def swapped(seed, folder):
    """The recordings are taught, strangers' too, and the taught photos are shown in another light."""
    rng, spins, episodes = np.random.default_rng(seed), {}, []
    for case, (truth,) in json.loads((folder / "truth.json").read_text()).items():
        name, taken = truth["note"].split(", ")
        if fitted_on(name) and (taken == "relit") == (seed == 1):
            photos = read_spin(folder / "recordings" / case)[0]
            spins[name] = {(angle + (truth["yaw_deg"] or 0)) % 360: path.read_bytes() for angle, path in photos.items()}
    for name, first in itertools.product(sorted(spins), range(2)):
        if (folder / "objects" / name).exists():
            photos, alter = list(read_spin(folder / "objects" / name)[0].items())[first::2], _another_day(rng)
            episodes.append((name, 0.0, {angle: _worn(alter(read_image(path)), rng) for angle, path in photos}))
    return World(spins, episodes, obstructed=0.0)


def _another_day(rng, much=1):
    """A function that nudges the camera and changes the light."""
    shift, zoom = much * rng.normal(0, 0.015, 2), np.exp(much * rng.normal(0.015, 0.03))
    gain = np.exp(much * (rng.normal(0, 0.03, 3) + rng.normal(0, 0.1)))

    def alter(image):
        size = np.array(image.shape[1::-1])
        nudge = cv2.getRotationMatrix2D(size / 2, 0, zoom) + np.c_[np.zeros((2, 2)), shift * size]
        image = cv2.warpAffine(image, nudge, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return (image * gain).clip(0, 255).astype(np.uint8)

    return alter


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
