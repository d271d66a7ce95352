"""A request's files or signals as examples. They stay in memory, and no name is ever opened."""

import json
import sys
from typing import Any

import numpy as np
from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from sortal.core.data.dataset import Example
from sortal.core.data.signals import array_signal
from sortal.core.data.sources import Recorded
from sortal.core.errors import SortalError

MAX_INPUTS = 1000

REQUEST_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "required": ["file"],
                    "properties": {
                        "file": {"type": "array", "items": {"type": "string", "format": "binary"}}
                    },
                }
            },
            "application/json": {
                "schema": {
                    "type": "object",
                    "required": ["signals"],
                    "properties": {
                        "signals": {"type": "array", "items": {"type": "array", "items": {}}},
                        "rate": {"type": "number", "description": "In Hz, for a model of records"},
                    },
                }
            },
        },
    }
}
_HOW = "Send files as multipart field 'file', or JSON such as {\"signals\": [[0.1, 0.4, ...]]}."


class _MemoryParser(MultiPartParser):
    spool_max_size = sys.maxsize  # By default, a large upload would be written to disk.


async def read_upload(request: Request) -> list[Example]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    try:
        if kind == "multipart/form-data":
            examples = await _files(request)
        elif kind == "application/json":
            examples = await run_in_threadpool(_signals, await request.body())
        else:
            examples = []
    except ClientDisconnect as error:
        raise HTTPException(400, "The upload was broken off.") from error
    if not examples:
        raise SortalError(_HOW)
    if len(examples) > MAX_INPUTS:
        raise _too_many()
    return examples


def _too_many() -> HTTPException:
    return HTTPException(413, f"The limit is {MAX_INPUTS:,} inputs a request.")


async def _files(request: Request) -> list[Example]:
    try:
        form = await _MemoryParser(request.headers, request.stream(), max_files=MAX_INPUTS).parse()
    except (MultiPartException, ValueError) as error:
        if "Too many" in str(error):
            raise _too_many() from error
        raise SortalError(f"The upload is malformed ({error}). {_HOW}") from error
    uploads = [one for one in form.getlist("file") if isinstance(one, UploadFile)]
    examples = [Example(one.filename or f"#{i}", await one.read()) for i, one in enumerate(uploads)]
    await form.close()
    return examples


def _signals(body: bytes) -> list[Example]:
    try:
        given = json.loads(body)
        if len(given["signals"]) > MAX_INPUTS:
            raise _too_many()
        arrays = [np.array(one, dtype=float) for one in given["signals"]]
        rate = given.get("rate") and float(given["rate"])
    except (ValueError, TypeError, LookupError, RecursionError, OverflowError) as error:
        raise SortalError(f"The JSON does not hold lists of numbers. {_HOW}") from error
    return [
        Example(f"#{place}", Recorded(array, rate) if rate else array_signal(array))
        for place, array in enumerate(arrays)
    ]
