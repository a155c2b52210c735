"""JPEGs over HTTP. Each frame has a connection of its own, so none can have been waiting in a buffer."""

import contextlib
import http.client
import io
import itertools
import re
import time
import urllib.error
import urllib.request
from collections.abc import Generator, Iterator

import numpy as np
import PIL.Image

from nextview import Image
from nextview_drivers.cameras.stream_address import StreamAddress, unreachable

_KEPT = 2  # frames that a camera may have taken before the connection; an ESP32-CAM has two buffers
_MAX_BYTES = 32 * 2**20  # of one frame
_JPEG_START = b"\xff\xd8"


class Mjpeg:
    def __init__(self, address: StreamAddress) -> None:
        self._address = address

    def sent_after(self, time_s: float, deadline_s: float) -> Image:
        time.sleep(max(time_s - time.monotonic(), 0))
        try:
            with contextlib.closing(self._jpegs(deadline_s)) as jpegs:
                jpeg = next(itertools.islice(jpegs, _KEPT, None))
        except urllib.error.HTTPError as error:
            if error.code in (401, 403):  # another try might lock the account
                raise self._address.error(f"refused the login; check {self._address.login_hint}") from None
            raise ConnectionError(f"answered with status {error.code}; check the path in camera.url") from None
        except (OSError, http.client.HTTPException) as error:
            raise unreachable(getattr(error, "reason", error)) from None
        try:
            with PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as picture:
                return np.asarray(picture.convert("L" if picture.mode == "L" else "RGB"))
        except (OSError, PIL.Image.DecompressionBombError):
            raise ConnectionError("sends damaged frames; check the network, or lower its resolution") from None

    def close(self) -> None:
        pass

    def _jpegs(self, deadline_s: float) -> Generator[bytes, None, None]:
        while True:
            with self._opened(deadline_s) as response:
                if response.headers.get_content_type() in ("image/jpeg", "image/jpg"):
                    yield b"".join(_chunks(response, deadline_s))
                    continue
                # VLC names none, and only begins with it.
                named, first = response.headers.get_boundary(), re.match(rb"\s*(--\S+)\r?\n", response.peek())
                if not (delimiter := named.encode() if named else first and first[1]):
                    raise self._address.error("sends no MJPEG; camera.url must be that of its stream, not of its page")
                # Cameras differ on whether the boundary's dashes are named, and many give no length.
                rest = b""
                for chunk in _chunks(response, deadline_s):
                    *parts, rest = (rest + chunk).split(delimiter)
                    yield from (part[part.index(_JPEG_START) :] for part in parts if _JPEG_START in part)
                raise ConnectionResetError(0, "it ended the stream")

    def _opened(self, deadline_s: float) -> http.client.HTTPResponse:
        address, logins = self._address, urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if address.user is not None:
            logins.add_password(None, str(address), address.user, address.password)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPBasicAuthHandler(logins),
            urllib.request.HTTPDigestAuthHandler(logins),
        )
        timeout_s = max(deadline_s - time.monotonic(), 0.1)
        response: http.client.HTTPResponse = opener.open(address.url(credentials=False), timeout=timeout_s)
        return response


def _chunks(response: http.client.HTTPResponse, deadline_s: float) -> Iterator[bytes]:
    size = 0
    while chunk := response.read1(2**16):
        if time.monotonic() > deadline_s or (size := size + len(chunk)) > (_KEPT + 1) * _MAX_BYTES:
            raise TimeoutError
        yield chunk
