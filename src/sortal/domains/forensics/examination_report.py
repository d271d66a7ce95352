"""The pages of `sortal forensics`."""

import io
import os
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from PIL import Image

from sortal.core.data.dataset import Example, with_relative_names
from sortal.core.data.pictures import shrunk
from sortal.core.model.explanations import encode
from sortal.core.report.page import data_address, render

if TYPE_CHECKING:
    from sortal.domains.forensics.examination import Examination

_MOST_THUMBNAILS = 300


def examination_page(found: "Examination") -> str:
    original, *views = found.views
    return render(
        "examination.html",
        __package__,
        found=found,
        original=original,
        views=views,
        address=data_address,
    )


def index_entry(found: "Examination", stem: str) -> dict[str, Any]:
    entry = {name: getattr(found, name) for name in ("path", "error", "suspicion", "findings")}
    if found.error is None:
        small = shrunk(Image.open(io.BytesIO(found.views[1].jpeg or b"")), 220)
        entry |= {"page": quote(os.fsencode(f"{stem}.html")), "heat": data_address(encode(small))}
    return entry


def index_page(entries: list[dict[str, Any]]) -> str:
    named = with_relative_names([Example(one["path"], b"") for one in entries])
    entries = [one | {"path": short.name} for one, short in zip(entries, named, strict=True)]
    examined = sorted((one for one in entries if not one["error"]), key=lambda e: -e["suspicion"])
    failed = [one for one in entries if one["error"]]
    return render(
        "examinations.html", __package__, examined=examined, failed=failed, most=_MOST_THUMBNAILS
    )
