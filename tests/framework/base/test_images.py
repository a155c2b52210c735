from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

from nextview import NextviewError, encode_image, read_image

PICTURE = np.kron(np.random.default_rng(0).integers(0, 256, (3, 4, 3)), np.ones((16, 16, 1))).astype(np.uint8)


@pytest.mark.parametrize("suffix", ["png", "TIFF", "bmp", "webp"])
def test_every_format_gives_the_same_pixels(tmp_path, suffix):
    PIL.Image.fromarray(PICTURE).save(tmp_path / f"照片 é.{suffix}", lossless=True)
    assert (read_image(tmp_path / f"照片 é.{suffix}") == PICTURE).all()


def test_heic_is_read_upright_and_refused_when_cut_short(tmp_path):
    whole = Path(__file__).parents[2] / "data" / "on-its-side.heic"  # PICTURE, stored turned, as a phone does
    assert np.abs(read_image(whole).astype(int) - PICTURE).mean() < 3
    for size in (30, 400, -40):
        (tmp_path / "cut.heic").write_bytes(whole.read_bytes()[:size])
        with pytest.raises(NextviewError, match=r"cut\.heic"):
            read_image(tmp_path / "cut.heic")


def test_a_phone_photo_is_turned_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "a.jpg", exif=exif, quality=98, subsampling=0)
    assert np.abs(read_image(tmp_path / "a.jpg").astype(int) - PICTURE).max() < 8


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_become_eight(tmp_path, suffix):
    PIL.Image.fromarray(PICTURE[..., 0].astype(np.uint16) * 257).save(tmp_path / f"a.{suffix}")
    assert (read_image(tmp_path / f"a.{suffix}") == PICTURE[..., 0]).all()


@pytest.mark.parametrize(
    ("white", "cause"), [(np.uint16(4095), "12 bits"), (np.float32(1), "floating"), (np.int32(2**24), "32-bit")]
)
def test_an_image_whose_white_is_unknown_is_refused_rather_than_read_as_black(tmp_path, white, cause):
    PIL.Image.fromarray((PICTURE[..., 0] / 255 * white).astype(white.dtype)).save(tmp_path / "a.tif")
    with pytest.raises(NextviewError, match=rf"a\.tif .*{cause}"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("file", ["a.png", "a.tif", "a.ppm", "alpha.png", "alpha.tif"])
def test_colour_is_read_with_sixteen_bits_and_refused_with_twelve(tmp_path, file):
    levels = np.dstack([PICTURE[..., ::-1], *[np.full(PICTURE.shape[:2], 255)] * ("alpha" in file)]).astype(np.uint16)
    cv2.imwrite(tmp_path / file, levels * 257)
    assert (read_image(tmp_path / file, alpha=True) == PICTURE).all()
    cv2.imwrite(tmp_path / file, levels * 16)
    with pytest.raises(NextviewError, match=rf"{file} .*12 bits"):
        read_image(tmp_path / file, alpha=True)
    cv2.imwrite(tmp_path / file, (levels // 32).astype(np.uint8))
    assert read_image(tmp_path / file).max() < 8, "a dark photo with 8 bits is only dark"


def test_alpha_is_kept_only_where_it_hides_something(tmp_path):
    alpha = np.full(PICTURE.shape[:2], 255, np.uint8)
    (tmp_path / "opaque.png").write_bytes(encode_image(np.dstack([PICTURE, alpha])))
    alpha[:16] = 0
    (tmp_path / "cut.png").write_bytes(encode_image(np.dstack([PICTURE, alpha])))
    assert (read_image(tmp_path / "opaque.png", alpha=True) == PICTURE).all()
    assert (read_image(tmp_path / "cut.png", alpha=True)[..., 3] == alpha).all()
    assert not read_image(tmp_path / "cut.png")[:16].any()


@pytest.mark.parametrize("content", [b"", b"not a picture", encode_image(PICTURE, "jpeg")[:-150]])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(NextviewError, match=r"bad\.jpg"):
        read_image(tmp_path / "bad.jpg")


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "huge.pgm").write_bytes(f"P5 {side} {side} 255 ".encode())
    with pytest.raises(NextviewError, match="megapixels"):
        read_image(tmp_path / "huge.pgm")
