"""An app with its guards and its page, and running it."""

import mimetypes
import os
import signal
import socket
import threading
from importlib.resources import files

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from sortal.core.errors import SortalError
from sortal.core.workers import log
from sortal.version import __version__
from sortal.web.guards import Guard, Limits, is_loopback

_LEAST_TOKEN_LENGTH = 12
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
"""Python takes types from Windows' registry, and browsers refuse a script sent as text/plain."""


def guarded_app(title: str, limits: Limits) -> FastAPI:
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app: FastAPI = FastAPIOffline(title=title, version=__version__, redoc_url=None)
    app.add_middleware(Guard, limits=limits)
    _mount_pages(app, "sortal.web")

    @app.get("/health", summary="Whether the server is up")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.exception_handler(SortalError)
    async def refuse(_: Request, error: SortalError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    return app


def _mount_pages(app: FastAPI, package: str) -> None:
    app.mount(f"/static/{package.rpartition('.')[2]}", StaticFiles(packages=[(package, "pages")]))


def add_page(app: FastAPI, path: str, package: str, page: str) -> None:
    """Show a file of the package's pages/ at `path`, and serve its scripts."""
    html = (files(package) / "pages" / page).read_text(encoding="utf-8")
    _mount_pages(app, package)

    @app.get(path, include_in_schema=False)
    async def show_page() -> HTMLResponse:
        return HTMLResponse(html)


def required_token(host: str, token: str | None) -> str | None:
    token = token or os.environ.get("SORTAL_TOKEN") or None
    if token is not None and not (token.isascii() and token.isprintable()):
        raise SortalError("The token must be of ASCII letters, digits and signs.")
    if not is_loopback(host) and len(token or "") < _LEAST_TOKEN_LENGTH:
        raise SortalError(
            f"Other machines could reach {host or 'that address'}, so it needs a token of "
            f"{_LEAST_TOKEN_LENGTH} characters or more. Set SORTAL_TOKEN, or give --token."
        )
    return token


def listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=512)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise SortalError(
            f"Cannot listen on port {port}: {cause}. Choose another --port."
        ) from error
    # Accepted connections inherit this; without it, each small reply would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_app(app: FastAPI, listener: socket.socket, token: str | None) -> None:
    """Until SIGTERM or Ctrl-C, which both let the requests in flight finish."""
    host, port = listener.getsockname()[:2]
    shown = f"[{host}]" if ":" in host else host
    hint = "#token=TOKEN, with your token there" if token else ""
    log.warning("Open http://%s:%d/%s", shown, port, hint)
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises them again when done.
            signal.signal(number, lambda *_: None)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
