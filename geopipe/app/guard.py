"""Only the browser that was given the token gets in, and only from the app's own page."""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
_HEADERS = {
    # The street map is fetched only once it is ticked.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; img-src 'self' data: blob: https://tile.openstreetmap.org; frame-ancestors 'none'",
    "Referrer-Policy": "strict-origin",
}


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    port: int
    token: str = field(default_factory=secrets.token_urlsafe)

    @property
    def address(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/?token={self.token}"

    @property
    def _cookie(self) -> str:
        """Cookies are shared between ports."""
        return f"geopipe-{self.port}"

    def _admits(self, request: HTTPConnection) -> bool:
        host, site = request.headers.get("host"), request.headers.get("sec-fetch-site", "none")
        in_link, in_cookie = (
            secrets.compare_digest(given.encode(), self.token.encode())
            for given in (
                request.query_params.get("token", ""),
                request.cookies.get(self._cookie, ""),
            )
        )
        return (
            host in (f"{LOOPBACK}:{self.port}", f"localhost:{self.port}")
            and request.headers.get("origin", f"http://{host}") == f"http://{host}"
            and (in_link or (in_cookie and site in ("none", "same-origin")))
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.append(
                    "Set-Cookie", f"{self._cookie}={self.token}; Path=/; HttpOnly; SameSite=Strict"
                )
            await send(message)

        if scope["type"] == "lifespan" or self._admits(HTTPConnection(scope)):
            await self.app(scope, receive, with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse("Open the address that geopipe printed when it started.", 403)(
                scope, receive, send
            )
