"""Small JPEGs for displays. They are made beside a run, never in its way."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

import cv2
import numpy as np

from nextview.base.arrays import Bools
from nextview.base.errors import NextviewError
from nextview.base.images import encode_image
from nextview.core.messages import Finding, Overlay
from nextview.core.views import Frame
from nextview.library.store import Entry, Library
from nextview.mqtt import Link, topics
from nextview.vision.drawing import findings_sheet, masked
from nextview.vision.frames import picture

_PREVIEW_SIDE = 640
_FINDINGS_SIDE = 1600
_THUMBNAIL_SIDE = 160
_MAX_WAITING = 2000

Mask = tuple[float, Bools]  # with the angle of its photo


class Previews:
    def __init__(self, rig: str, link: Link, mask_of: Callable[[Entry], Awaitable[Mask | None]]) -> None:
        self._rig, self._link, self._mask_of = rig, link, mask_of
        self._latest: tuple[Frame, Library, Overlay | None] | None = None
        self._wanted: dict[str, tuple[Library, Entry]] = {}
        self._work = asyncio.Event()

    def show(self, frame: Frame, library: Library, overlay: Overlay | None = None) -> None:
        """Publish a frame and the taught photo that it matches, unless a later frame overtakes it."""
        self._latest = frame, library, overlay
        self._work.set()

    async def glimpse(self, frame: Frame) -> None:
        """Publish a frame from between runs."""
        self._link.publish(topics.LIVE, self._rig, await asyncio.to_thread(_preview, frame))

    async def findings(self, findings: Sequence[Finding], frames: Mapping[float, Frame], library: Library) -> None:
        """Publish their picture, from the frames of their views. With none, take the last one back."""

        def draw() -> bytes:
            images = {view: picture(frame) for view, frame in frames.items()}
            return encode_image(findings_sheet(findings, images, library), "jpeg", _FINDINGS_SIDE)

        self._link.publish(topics.FINDINGS, self._rig, await asyncio.to_thread(draw) if findings else b"")

    def thumbnails(self, library: Library, ids: Iterable[str]) -> None:
        if len(self._wanted) > _MAX_WAITING:
            raise NextviewError("too many thumbnails are waiting; ask again later")
        asked = set(ids)
        self._wanted |= {entry.id: (library, entry) for entry in library.entries if entry.id in asked}
        self._work.set()

    async def serve(self) -> None:
        while True:
            await self._work.wait()
            await self._serve_one()

    async def _serve_one(self) -> None:
        """Apart from the wait, which must keep no snapshot: that would keep a forgotten object's files."""
        if self._latest:
            (frame, library, overlay), self._latest = self._latest, None
            image = await asyncio.to_thread(_preview, frame)
            match = await asyncio.to_thread(_match, library, overlay) if overlay else b""
            self._link.publish(topics.FRAME, self._rig, image)
            self._link.publish(topics.MATCH, self._rig, match)
        elif self._wanted:
            library, entry = self._wanted.pop(next(iter(self._wanted)))
            mask = await self._mask_of(entry) if entry.photos else None
            if image := await asyncio.to_thread(_thumbnail, library, entry, mask):
                self._link.publish(topics.THUMBNAIL, self._rig, image, entry.id)
        else:
            self._work.clear()


def _preview(frame: Frame) -> bytes:
    image = picture(frame)
    shrink = min(1.0, _PREVIEW_SIDE / max(image.shape[:2]))
    size = max(1, round(shrink * image.shape[1])), max(1, round(shrink * image.shape[0]))
    return encode_image(np.asarray(cv2.resize(image, size), np.uint8), "jpeg")


def _match(library: Library, overlay: Overlay) -> bytes:
    entry = next((entry for entry in library.entries if entry.id == overlay.entry), None)
    return _photo(library, entry, overlay.shows_deg or 0.0, _PREVIEW_SIDE) if entry else b""


def _thumbnail(library: Library, entry: Entry, mask: Mask | None) -> bytes:
    if mask:
        with contextlib.suppress(NextviewError):
            photo = library.photo(entry, mask[0], _THUMBNAIL_SIDE)
            return encode_image(masked(photo, mask[1], _THUMBNAIL_SIDE), "jpeg")
    if entry.surface and not entry.photos:
        from nextview.daemon.thumbnails import portrait  # the ray caster is slow to import
        from nextview.geometry import Surface

        with contextlib.suppress(NextviewError):
            return encode_image(portrait(Surface.load(library.folder(entry) / entry.surface), _THUMBNAIL_SIDE), "jpeg")
    return _photo(library, entry, 0.0, _THUMBNAIL_SIDE)


def _photo(library: Library, entry: Entry, angle_deg: float, side: int) -> bytes:
    """Empty for an entry that has no photos, or has just been forgotten."""
    if entry.photos:
        with contextlib.suppress(NextviewError):
            return library.jpeg(entry, angle_deg, side)
    return b""
