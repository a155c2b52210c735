"""Printed cans on a turntable: a scene that is quick to draw, for tests of rigs and the daemon."""

import functools
import json
import shutil
import tempfile

import cv2
import numpy as np

import nextview

NAMES = ("beans", "peas", "soup")
SIZE = 240, 320


@functools.cache
def _label(name):
    rng = np.random.default_rng(list(name.encode()))
    label = np.full((160, 480, 3), rng.integers(90, 230, 3), np.uint8)
    for _ in range(170):
        (x, y), size, colour = rng.integers(0, (480, 160)).tolist(), int(rng.integers(4, 14)), rng.integers(0, 256, 3)
        if rng.random() < 0.5:
            cv2.circle(label, (x, y), size, colour.tolist(), -1)
        else:
            cv2.putText(
                label, chr(rng.integers(65, 91)), (x, y), cv2.FONT_HERSHEY_SIMPLEX, size / 12, colour.tolist(), 2
            )
    return label


def photo(name, shows_deg=0.0, rng=None):
    """The can `name` showing a taught angle, or with None the bare table. `rng` adds sensor noise."""
    image = np.empty((*SIZE, 3), np.uint8)
    image[:] = np.linspace(50, 90, SIZE[0])[:, None, None]
    if name:
        around_deg = np.degrees(np.arcsin(np.linspace(-0.99, 0.99, 150))) - shows_deg
        columns, rows = np.meshgrid(np.float32(around_deg % 360 * 480 / 360), np.arange(160, dtype=np.float32))
        image[40:200, 85:235] = cv2.remap(_label(name), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return image if rng is None else cv2.add(image, rng.integers(0, 4, image.shape, np.uint8))


def write_spin(folder, name, yaw_deg=0.0):
    folder.mkdir(parents=True)
    for angle in range(0, 360, 20):
        (folder / f"{angle:03}.png").write_bytes(nextview.encode_image(photo(name, yaw_deg + angle)))
    return folder


def teach_cans(library, names=NAMES):
    """Into a new library."""
    shutil.copytree(_taught(tuple(names)).name, library, dirs_exist_ok=True)
    return library


@functools.cache
def _taught(names):
    folder = tempfile.TemporaryDirectory()
    spins = {name: {a: nextview.encode_image(photo(name, a)) for a in range(0, 360, 20)} for name in names}
    nextview.teach(folder.name, *(nextview.Source(name, photos) for name, photos in spins.items()))
    return folder


def write_config(path, **keys):
    """A config for the rig "bench". Dicts become tables."""

    def lines(table):
        return [
            f"{key} = {json.dumps(value, default=str)}" for key, value in table.items() if not isinstance(value, dict)
        ]

    tables = [line for key, table in keys.items() if isinstance(table, dict) for line in (f"[{key}]", *lines(table))]
    path.write_text("\n".join([*lines({"rig": "bench", **keys}), *tables]), "utf-8")
    return path


def blot(spin):
    """Paints a patch in the middle of a recording's first photo."""
    first = min(spin.iterdir())
    first.write_bytes(
        nextview.encode_image(cv2.circle(nextview.read_image(first).copy(), (160, 120), 7, (255, 0, 255), -1))
    )
    return spin
