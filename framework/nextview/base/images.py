"""Image files."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pi_heif
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from nextview.base.arrays import Image
from nextview.base.errors import NextviewError

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".ppm", ".pgm", ".heic", ".heif"}
)
MAX_PIXELS = 64_000_000

_SIXTEEN_BITS = re.compile(r";16[BLN]|, 65535\)")  # in what Pillow tells its decoder: a raw mode, or a PPM's top level

pi_heif.register_heif_opener()
# Pillow warns of images that are larger still, and those get an error of our own.
warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)


def read_image(path: Path | bytes, *, alpha: bool = False, long_side: int | None = None) -> Image:
    """An upright 8-bit image: (H, W) grey or (H, W, 3) RGB.

    With `alpha`, an image that hides something by transparency comes as (H, W, 4). `long_side` allows a JPEG to be
    decoded at a smaller size, which is quicker, though never smaller than that.
    """
    content, path = (io.BytesIO(path), Path("in memory")) if isinstance(path, bytes) else (path, path)
    try:
        with PIL.Image.open(content) as file:
            if file.width * file.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            if long_side:
                file.draft(None, tuple(side * long_side // max(file.size) or 1 for side in file.size))  # type: ignore[arg-type]
            wide = any(_SIXTEEN_BITS.search(str(tile.args)) for tile in file.tile)
            image = PIL.ImageOps.exif_transpose(file)
    except PIL.Image.DecompressionBombError:
        raise NextviewError(f"{path} is larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except PIL.UnidentifiedImageError:
        raise NextviewError(f"{path} is not an image that can be read") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise NextviewError(f"cannot read the image {path}: {error}") from None
    if image.mode.startswith(("I", "F")):
        return _eight_bits(np.asarray(image), path)
    if wide and np.asarray(image.convert("RGB")).max() < 2**4:  # of colour, Pillow keeps only each high byte
        raise _few_bits(path)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if alpha and np.asarray(image)[..., 3].min() < 128:
            return np.asarray(image)
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "black"), image)
    return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def _eight_bits(levels: NDArray[Any], path: Path) -> Image:
    """Where the file does not tell which level is white, a guess could turn a good photo black."""
    if levels.dtype.kind == "f" or levels.min() < 0 or levels.max() >= 2**16:
        raise NextviewError(f"{path} has floating-point, signed or 32-bit pixels; save it with 8 or 16 bits")
    if 0 < levels.max() < 2**12:
        raise _few_bits(path)
    return np.asarray(levels // 256, np.uint8)


def _few_bits(path: Path) -> NextviewError:
    return NextviewError(
        f"{path} has 16 bits but no level above 4095, as from a camera of 10 or 12 bits; "
        "save it with 8 bits, or scaled to the full range"
    )


def encode_image(image: Image, kind: str = "png", long_side: int | None = None, quality: int = 80) -> bytes:
    """The bytes of a PNG or a JPEG, shrunk to `long_side` if that is given."""
    picture, file = PIL.Image.fromarray(image), io.BytesIO()
    if long_side:
        picture.thumbnail((long_side, long_side))
    picture.save(file, kind, compress_level=1, quality=quality)
    return file.getvalue()


def suffix_of(encoded: bytes) -> str:
    """For what `encode_image` gave."""
    return ".jpg" if encoded.startswith(b"\xff\xd8") else ".png"
