"""Image files."""

import io
import warnings
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from nextview.arrays import Image
from nextview.errors import NextviewError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".ppm", ".pgm"})
MAX_PIXELS = 64_000_000

# Pillow warns of images that are larger still, and those get an error of our own.
warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)


def read_image(path: Path, *, alpha: bool = False, long_side: int | None = None) -> Image:
    """An upright 8-bit image: (H, W) grey or (H, W, 3) RGB.

    With `alpha`, an image that hides something by transparency comes as (H, W, 4). `long_side` allows a JPEG to be
    decoded at a smaller size, which is quicker, though never smaller than that.
    """
    try:
        with PIL.Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            if long_side:
                file.draft(None, tuple(side * long_side // max(file.size) or 1 for side in file.size))  # type: ignore[arg-type]
            image = PIL.ImageOps.exif_transpose(file)
    except PIL.Image.DecompressionBombError:
        raise NextviewError(f"{path} is larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except PIL.UnidentifiedImageError:
        raise NextviewError(f"{path} is not an image that can be read") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise NextviewError(f"cannot read the image {path}: {error}") from None
    if image.mode.startswith("I"):
        return np.asarray(np.asarray(image) // 256, np.uint8)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if alpha and np.asarray(image)[..., 3].min() < 128:
            return np.asarray(image)
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "black"), image)
    return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def encode_image(image: Image, kind: str = "png", long_side: int | None = None) -> bytes:
    """The bytes of a PNG or a JPEG, shrunk to `long_side` if that is given."""
    picture, file = PIL.Image.fromarray(image), io.BytesIO()
    if long_side:
        picture.thumbnail((long_side, long_side))
    picture.save(file, kind, compress_level=1, quality=80)
    return file.getvalue()
