"""Writes the pictures that `--draw` asks for."""

import contextlib
import itertools
import re
from pathlib import Path

from nextview.base.arrays import Image
from nextview.base.errors import NextviewError
from nextview.base.images import encode_image

_LONGEST_STEM = 200  # bytes; file systems allow 255 for the whole name


def picture_folder(folder: Path) -> Path:
    """Made now, so that a bad one is refused before any work is done."""
    folder = folder.expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NextviewError(f"cannot make the folder {folder} for pictures: {error.strerror}") from None
    return folder


def save_picture(folder: Path, name: str, detail: str, picture: Image) -> Path:
    """As NAME-DETAIL.png, with a number added if that is taken. `name` may be any text."""
    stem = re.sub(r"[^\w-]+", "_", name).encode()[:_LONGEST_STEM].decode(errors="ignore") + f"-{detail}"
    for copy in itertools.count(1):
        path = folder / (f"{stem}.png" if copy == 1 else f"{stem}({copy}).png")
        with contextlib.suppress(FileExistsError), path.open("xb") as file:
            file.write(encode_image(picture))
            break
    return path
