"""Who may use the dashboard. It can move a motor, so every request passes through here."""

import hashlib
import hmac
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from nextview.dashboard.settings import is_loopback

STATIC = Path(__file__).with_name("static")

_PUBLIC = ("/static/page.css", "/static/icon.svg")  # for the page that asks for the token
_COOKIE_S = 365 * 86_400
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _addressed_to_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(request.url.host or "")
    except ValueError:
        return False


def guard(token: str | None, port: int) -> Middleware:
    """Without a token, Host must be loopback, which defeats DNS rebinding. With one, the token does that."""
    cookie, key = f"nextview-{port}", _digest(token or "")  # browsers share cookies between a host's ports

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        origin = request.headers.get("Origin")
        if origin is not None and origin not in (f"http://{request.host}", f"https://{request.host}"):
            raise web.HTTPForbidden(text="Pages from other sites may not use this dashboard.\n")
        if token is None:
            if not _addressed_to_loopback(request):
                raise web.HTTPForbidden(text="Open this dashboard as localhost, or give it a token.\n")
            return await handler(request)
        if request.path == "/" and "token" in request.query:  # right or wrong, it leaves the address bar
            right = hmac.compare_digest(_digest(request.query["token"].strip()), key)
            onward = web.Response(status=303, headers={"Location": "./" if right else "./?refused"})
            if right:
                onward.set_cookie(cookie, key, max_age=_COOKIE_S, httponly=True, samesite="Lax")
            return onward
        bearer = _digest(request.headers.get("Authorization", "").removeprefix("Bearer "))
        remembered = request.cookies.get(cookie, "").encode(errors="replace")
        if request.path in _PUBLIC or hmac.compare_digest(bearer, key) or hmac.compare_digest(remembered, key.encode()):
            return await handler(request)
        form = (STATIC / "token.html").read_text("utf-8")
        raise web.HTTPUnauthorized(
            text=form.replace(" hidden>", ">") if "refused" in request.query else form,
            content_type="text/html",
            headers={"WWW-Authenticate": "Bearer"},
        )

    return check
