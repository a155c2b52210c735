"""Takes a video or photos that were dropped on the page, and has the rig teach them."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path, PureWindowsPath

import attrs
from aiohttp import BodyPartReader, web

from nextview.base.errors import NextviewError
from nextview.library import file_names
from nextview.library.sources import Source, checked_name, find_sources
from nextview.mqtt.messages import Teach

MAX_BYTES = 2 * 10**9
_MAX_FILES = 2 * file_names.MAX_PHOTOS + 1  # each with a mask, and the empty table
_CHUNK = 2**20

Teacher = Callable[[Teach, Source, Callable[[str], str]], Awaitable[None]]  # the last rewords its errors and notes


@attrs.frozen
class Uploads:
    """Files are too large for a broker, so only a rig's own dashboard has a `teacher`."""

    teacher: Teacher | None

    async def offered(self, _: web.Request) -> web.Response:
        return web.json_response({"most_bytes": MAX_BYTES if self.teacher else 0})

    async def teach(self, request: web.Request) -> web.Response:
        """The query has `name`, `pose` and `replace`. It answers once the object is taught, or with why it is not."""
        if self.teacher is None:
            raise web.HTTPNotFound(text="Files are taught on the rig's own dashboard.\n")
        query = request.query
        terms = Teach(name=query.get("name", ""), pose=query.get("pose") or None, replace="replace" in query)
        with tempfile.TemporaryDirectory(prefix="nextview-") as scratch:
            (folder := Path(scratch, "dropped")).mkdir()

            def reworded(text: str) -> str:
                return text.replace(f"{folder}{os.sep}", "").replace(str(folder), "the drop")

            try:
                checked_name(terms.name)
                await _receive(request, folder)
                sources = await asyncio.to_thread(find_sources, [folder])
                if len(sources) != 1:
                    raise NextviewError(f"these are {len(sources)} objects; drop one video, or one spin's photos")
                await self.teacher(terms, attrs.evolve(sources[0], name=terms.name), reworded)
            except NextviewError as error:
                return web.json_response({"error": reworded(str(error))}, status=422)
        return web.json_response({"error": None})


async def _receive(request: web.Request, folder: Path) -> None:
    """Under their own names, which hold the angles. They go to disk as they come."""
    if request.content_type != "multipart/form-data":
        raise NextviewError("send the files as multipart/form-data")
    size = count = 0
    try:
        async for part in await request.multipart():
            if not isinstance(part, BodyPartReader) or not part.filename:
                raise NextviewError("each part must be a file with a name")
            if (count := count + 1) > _MAX_FILES:
                raise NextviewError(f"the limit for one turn is {file_names.MAX_PHOTOS} photos")
            name = PureWindowsPath(part.filename).name  # which drops folders of either kind
            with (folder / name).open("xb") as file:
                while chunk := await part.read_chunk(_CHUNK):
                    if (size := size + len(chunk)) > MAX_BYTES:
                        raise NextviewError(f"the limit for one drop is {MAX_BYTES / 10**9:g} GB")
                    await asyncio.to_thread(file.write, chunk)
    except FileExistsError:
        raise NextviewError(f"two of the files are named {name!r}") from None
    except (OSError, ValueError) as error:
        raise NextviewError(f"the files did not arrive whole: {getattr(error, 'strerror', error)}") from None
