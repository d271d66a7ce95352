"""`sortal label`: the labelling page."""

import threading
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException
from PIL import Image
from pydantic import BaseModel, Field

from sortal.core.data.dataset import LABEL_SEPARATOR
from sortal.core.data.labels import split_labels
from sortal.core.data.pictures import decode_picture, picture_content, shrunk
from sortal.core.errors import SortalError
from sortal.core.model.explanations import encode
from sortal.core.report.page import data_address
from sortal.domains.labelling.decisions import Decisions
from sortal.domains.labelling.session import Item, Session
from sortal.web.guards import Limits
from sortal.web.hosting import add_page, guarded_app

_ZOOM_SIDE, _MOST_TABS = 900, 8
Label = Annotated[str, Field(max_length=200)]


class Asking(BaseModel):
    tab: Label
    passed: list[str] = []
    review: bool = False


class Changing(BaseModel):
    changes: list[tuple[str, str, Label]]
    """Each is a picture's name, the label that the page saw, and the new one."""


class Renaming(BaseModel):
    old: str
    new: Label


class Zooming(BaseModel):
    name: str


def create_app(session: Session, decisions: Decisions, limits: Limits) -> FastAPI:
    app = guarded_app("Sortal label", limits)
    add_page(app, "/", __package__, "label.html")
    feature_set, lock = session.feature_set, threading.Lock()
    on_screen: dict[str, list[str]] = {}

    def describe(item: Item) -> dict[str, Any]:
        info = feature_set.infos[item.row]
        shape = {side: info.facts[side] for side in ("width", "height")}
        said = {"label": item.label, "suggestion": item.suggestion, "note": item.note}
        return {
            "name": feature_set.dataset.names[item.row],
            "preview": data_address(info.preview),
            **shape,
            **said,
        }

    @app.post("/screen", summary="Refit on the labels so far, and give the next pictures")
    def screen(asking: Asking) -> dict[str, Any]:
        with lock:
            labels = decisions.labels()
            on_screen.pop(asking.tab, None)
            elsewhere = [name for names in on_screen.values() for name in names]
        found = session.screen(labels, [*asking.passed, *elsewhere], review=asking.review)
        if elsewhere and not found.items:  # The other tab may be long closed.
            found = session.screen(labels, asking.passed, review=asking.review)
        items = list(map(describe, found.items))
        with lock:
            on_screen[asking.tab] = [item["name"] for item in items]
            for old in list(on_screen)[:-_MOST_TABS]:
                del on_screen[old]
        return {
            "items": items,
            "classes": list(found.classes.items()),
            "labelled": len(labels),
            "total": len(feature_set.infos),
            "score": found.score and found.score.to_json(),
            "scored": found.scored,
            "command": decisions.train_command,
        }

    @app.post("/labels", summary="Save decisions, or undo them by sending their reverse")
    def change(changing: Changing) -> dict[str, Any]:
        with lock:
            made, refused = decisions.apply(changing.changes)
            labels = decisions.labels()
        return {
            "made": made,
            "refused": {n: labels.get(n, "") for n in refused},
            "labelled": len(labels),
        }

    @app.post("/rename", summary="Rename a class; a name that exists merges the two")
    def rename(renaming: Renaming) -> dict[str, Any]:
        if len(split_labels(renaming.new)) != 1:
            raise SortalError("A class needs a name, without ; or | in it.")
        with lock:
            labels = decisions.labels()
        changes = [
            (
                name,
                text,
                LABEL_SEPARATOR.join(renaming.new if one == renaming.old else one for one in own),
            )
            for name, text in labels.items()
            if renaming.old in (own := split_labels(text))
        ]
        return change(Changing.model_construct(changes=changes))

    @app.post("/zoom", summary="One of the data's pictures, larger")
    def zoom(zooming: Zooming) -> dict[str, str]:
        if zooming.name not in session.rows:  # Names are looked up, and never opened as paths.
            raise HTTPException(404, "The data has no such picture.")
        example = feature_set.dataset.examples[session.rows[zooming.name]]
        picture = decode_picture(picture_content(example), _ZOOM_SIDE // 2, session.decoding)
        image = Image.fromarray(picture.pixels)
        return {"picture": data_address(encode(shrunk(image, 2 * _ZOOM_SIDE)))}

    return app
