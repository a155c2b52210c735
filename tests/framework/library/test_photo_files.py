"""Photos as people save them give the answer that clean ones give, in a lesson and in a recording."""

import cv2
import numpy as np
import PIL.Image
import pytest

import nextview
from support.cans import photo, teach_cans

NAME = "豌豆 à l'étuvée"
YAW_DEG = 40


def phone(image, path, angle):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(image)).save(path / f"IMG_{412 + angle // 20:04}.JPG", exif=exif)


def mixed_kinds_and_sizes(image, path, angle):
    suffix, scale = [("jpeg", 1), ("TIFF", 2), ("webp", 1.5), ("bmp", 0.75)][angle // 20 % 4]
    PIL.Image.fromarray(cv2.resize(image, None, fx=scale, fy=scale)).save(path / f"{angle}deg.{suffix}")


def sixteen_bits(image, path, angle):
    (path / f"{angle}.0.png").write_bytes(cv2.imencode(".png", image[..., ::-1].astype(np.uint16) * 257)[1])


def transparent(image, path, angle):
    alpha = 255 * (image != photo(None)).any(axis=2).astype(np.uint8)
    PIL.Image.fromarray(np.dstack([image, alpha])).save(path / f"{angle}.png")


def grey(image, path, angle):
    PIL.Image.fromarray(image).convert("L").save(path / f"{angle}.png")


def with_360_and_a_gap(image, path, angle):
    for named in {0: (0, 360), 100: ()}.get(angle, (angle,)):
        PIL.Image.fromarray(image).save(path / f"{named}.png")


def spin(folder, save, yaw_deg):
    folder.mkdir(parents=True)
    for litter in (".DS_Store", "Thumbs.db", "._000.png", "desktop.ini"):
        (folder / litter).write_bytes(b"\0\5\26\7")
    for angle in range(0, 360, 20):
        save(photo("peas", yaw_deg + angle), folder, angle)
    return folder


@pytest.mark.parametrize("save", [phone, mixed_kinds_and_sizes, sixteen_bits, transparent, grey, with_360_and_a_gap])
def test_the_object_and_its_yaw_are_found(tmp_path, save):
    library = teach_cans(tmp_path / "my 零件", ["beans"])
    nextview.teach(library, spin(tmp_path / "照片 é" / NAME, save, 0))
    (decision,) = nextview.identify(library, spin(tmp_path / "case 一", save, YAW_DEG))
    assert (decision.source, decision.object) == ("case 一", NAME)
    assert decision.yaw_deg == pytest.approx(YAW_DEG, abs=5)
