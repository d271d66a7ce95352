"""What every request passes before any other code sees it."""

import asyncio
import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_UPLOAD_SECONDS = 120
_REQUESTS_IN_MEMORY = 5
"""All uploads together may hold as many bytes as this many of the largest."""
_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; script-src 'self'"
)
_WITHOUT_TOKEN = ("/", "/forensics", "/health", "/docs", "/openapi.json")
"""These, and the pages' own files, say nothing of the model or the data."""


@dataclass(frozen=True)
class Limits:
    token: str | None = None
    max_bytes: int = 100 * 2**20
    max_queue: int = 64


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                inline = " 'unsafe-inline'" if scope["path"] == "/docs" else ""  # For Swagger UI.
                headers["Content-Security-Policy"] = _POLICY + inline
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Cache-Control"] = "no-store"
            await send(message)

        try:
            self._admit(scope)
        except HTTPException as refusal:
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            await response(scope, receive, send_with_policy)
        else:
            await self._run(scope, receive, send_with_policy)

    def _admit(self, scope: Scope) -> None:
        headers, token = Headers(scope=scope), self._limits.token
        host = headers.get("host", "")
        try:
            name, origin = (
                urlsplit(f"//{host}").hostname,
                urlsplit(headers.get("origin", "")).netloc,
            )
        except ValueError as error:
            raise HTTPException(400, "The Host or Origin header is malformed.") from error
        # Another site's name can be made to point here; a token would stop it, but so does this.
        if token is None and not is_loopback(name):
            raise HTTPException(403, "Without a token, this server answers as localhost only.")
        if "origin" in headers and origin != host:
            raise HTTPException(403, "Pages of other sites may not call this server.")
        is_open = scope["path"] in _WITHOUT_TOKEN or scope["path"].startswith("/static")
        is_open &= scope["method"] in ("GET", "HEAD")
        sent = headers.get("authorization", "").removeprefix("Bearer ")
        if token and not is_open and not hmac.compare_digest(sent.encode(), token.encode()):
            detail = "Send the token as 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        self._check_size(int(headers.get("content-length") or 0))
        if scope["method"] == "POST" and self._requests >= self._limits.max_queue:
            raise _busy()

    def _check_size(self, size: int) -> None:
        if size > self._limits.max_bytes:
            raise HTTPException(
                413, f"The limit is {self._limits.max_bytes / 2**20:g} MB a request."
            )

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        received, queued = 0, scope["method"] == "POST"
        deadline: float | None = asyncio.get_running_loop().time() + _UPLOAD_SECONDS

        async def receive_within_limits() -> Message:
            nonlocal received, deadline
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError as error:
                raise HTTPException(408, f"The upload took over {_UPLOAD_SECONDS} s.") from error
            deadline = deadline if message.get("more_body") else None
            received += len(message.get("body", b""))
            self._bytes += len(message.get("body", b""))
            self._check_size(received)
            if self._bytes > _REQUESTS_IN_MEMORY * self._limits.max_bytes:
                raise _busy()
            return message

        self._requests += queued
        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._requests -= queued
            self._bytes -= received


def _busy() -> HTTPException:
    return HTTPException(503, "The server is busy. Try again in a moment.", {"Retry-After": "1"})
