"""A network camera's URL, which is never shown whole: cameras take passwords in its path and its query too."""

from urllib.parse import quote, unquote, urlsplit

import attrs

from nextview import DeviceError

_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}


@attrs.frozen(repr=False)
class StreamAddress:
    scheme: str
    host: str
    port: int
    target: str  # the path and the query
    user: str | None
    password: str
    password_env: str

    @classmethod
    def of(cls, url: str, password: str | None, password_env: str) -> "StreamAddress":
        try:
            parts = urlsplit(url.strip())
            port = parts.port or _PORTS[parts.scheme]
            # After a password with a / or a #, what seems to be the host would be a part of it.
            if parts.scheme not in _PORTS or not parts.hostname or ("@" in url and "@" not in parts.netloc):
                raise ValueError
        except (ValueError, KeyError):
            raise DeviceError(
                "camera.url must look like rtsp://USER@HOST/PATH or http://HOST/PATH, with %40 for any other @; "
                f"put the password in ${password_env}"
            ) from None
        target = quote(parts.path + (f"?{parts.query}" if parts.query else ""), safe="/?&=%:;,+$!*'()[]")
        password = password or unquote(parts.password or "")
        user = unquote(parts.username or "") if parts.username or password else None
        return cls(parts.scheme, parts.hostname, port, target, user, password, password_env)

    def __str__(self) -> str:
        return f"{self.scheme}://{self._place}"

    def url(self, *, credentials: bool) -> str:
        login = f"{quote(self.user or '', safe='')}:{quote(self.password, safe='')}@"
        return f"{self.scheme}://{login * (credentials and self.user is not None)}{self._place}{self.target}"

    def error(self, what: str) -> DeviceError:
        return DeviceError(f"the camera at {self} {what}")

    @property
    def login_hint(self) -> str:
        return f"the user in camera.url, and the password in ${self.password_env}"

    @property
    def _place(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def unreachable(error: BaseException) -> ConnectionError:
    cause = getattr(error, "strerror", None) or ("no answer" if isinstance(error, TimeoutError) else "a broken answer")
    return ConnectionError(f"cannot be reached ({cause}); check its power, the network and camera.url")
