"""Where the dashboard listens, and whether it needs a token there."""

import ipaddress
import os
import secrets

import attrs

from nextview.base.errors import NextviewError
from nextview.base.settings import setting

USUAL_PORT = 8642
MIN_TOKEN_CHARACTERS = 12


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@attrs.frozen
class WebSettings:
    enabled: bool = setting(True, doc="Whether to serve the dashboard.")
    host: str = setting("127.0.0.1", doc="The address to listen on. Any but loopback needs a token.")
    port: int | None = setting(
        None, doc=f"Left out, {USUAL_PORT}, or a free one if that is taken. 0 is any free one.", low=0, high=65535
    )
    token_env: str = setting(
        "NEXTVIEW_WEB_TOKEN",
        doc="The environment variable that holds the token. If it is unset and one is needed, one is made and printed.",
    )

    def token(self) -> str | None:
        """The user's token; or else a new one, unless only this machine can connect."""
        if not (token := os.environ.get(self.token_env, "").strip()):
            return None if is_loopback(self.host) else secrets.token_urlsafe(16)
        if len(token) < MIN_TOKEN_CHARACTERS:
            raise NextviewError(f"the token in ${self.token_env} must have at least {MIN_TOKEN_CHARACTERS} characters")
        return token
