"""Forensics over HTTP, which needs no model."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import FastAPI, HTTPException, Request

from sortal.core.data.dataset import Example
from sortal.core.errors import TOO_LARGE, require_extra
from sortal.domains.forensics.examination_report import examination_page
from sortal.web.hosting import add_page
from sortal.web.uploads import REQUEST_BODY, read_upload


def add_forensics(app: FastAPI, *, is_home: bool) -> None:
    if is_home:
        require_extra("forensics", "Serving without a model", "cv2", "c2pa")
    worker = ThreadPoolExecutor(1)  # A large picture takes a gigabyte.
    for path in ("/forensics", "/") if is_home else ("/forensics",):
        add_page(app, path, __package__, "forensics.html")

    @app.post(
        "/forensics",
        summary="Look for traces of editing in one picture; `page` is its report",
        openapi_extra=REQUEST_BODY,
    )
    async def forensics(request: Request) -> dict[str, Any]:
        first, *more = await read_upload(request)
        if more:
            raise HTTPException(413, "The limit is one picture a request here.")
        return await asyncio.get_running_loop().run_in_executor(worker, _answer, first)


def _answer(upload: Example) -> dict[str, Any]:
    from sortal.domains.forensics.examination import examine  # The rest serves without this extra.

    found = examine(upload)
    if found.error:
        status = 413 if found.error.startswith(TOO_LARGE) else 422
        raise HTTPException(status, f"{found.path}: {found.error}")
    return found.to_dict() | {"page": examination_page(found)}
