"""`sortal label --task pixels`: the painting page. No request can carry a map into the store."""

import threading
from typing import Annotated, Any, Literal

from fastapi import FastAPI, HTTPException
from PIL import Image
from pydantic import BaseModel, Field

from sortal.core.data.pictures import decode_picture, picture_content, shrunk
from sortal.core.model.explanations import encode
from sortal.core.report.charts import colour
from sortal.core.report.page import data_address
from sortal.domains.labelling.painting import Easel
from sortal.domains.labelling.strokes import UNLABELLED, Stroke, coloured_png
from sortal.web.guards import Limits
from sortal.web.hosting import add_page, guarded_app

_SHOWN_SIDE = 4096
"""Phones' browsers draw nothing larger."""
Text = Annotated[str, Field(max_length=200)]
Value = Annotated[int, Field(ge=0, le=UNLABELLED)]


class OnPicture(BaseModel):
    picture: str


class NewStroke(OnPicture):
    id: Text
    value: Value
    radius: float
    points: Annotated[tuple[tuple[float, float], ...], Field(max_length=20_000)]


class Undoing(OnPicture):
    id: Text
    state: Literal["done", "undone"]


class Naming(BaseModel):
    name: Text
    value: Value | None = None
    """The class to rename; none for a new one."""


class Removing(BaseModel):
    value: Value
    heir: Value = UNLABELLED


def create_app(easel: Easel, limits: Limits) -> FastAPI:
    app = guarded_app("Sortal paint", limits)
    add_page(app, "/", __package__, "paint.html")
    # Two locks, so that a save never waits for a map.
    store, saving, learning = easel.store, threading.Lock(), threading.Lock()

    def known(asked: OnPicture) -> str:
        if asked.picture not in store.pictures:  # Names are looked up, and never opened as paths.
            raise HTTPException(404, "The data has no such picture.")
        return asked.picture

    def overview() -> dict[str, Any]:
        paintings = store.paintings()
        classes = [
            {
                "value": value,
                "name": name,
                "colour": colour(value),
                "pictures": sum(value in one.values for one in paintings.values()),
            }
            for value, name in enumerate(store.classes())
            if name
        ]
        return {"classes": classes, "painted": list(paintings)}

    def state_of(name: str) -> dict[str, Any]:
        return overview() | {"painting": store.painting(name).to_json()}

    @app.get("/state", summary="The pictures and the classes")
    def state() -> dict[str, Any]:
        with saving:
            return overview() | {"pictures": list(store.pictures), "command": easel.train_command}

    @app.post("/picture", summary="One of the data's pictures, upright")
    def picture(asked: OnPicture) -> dict[str, str]:
        content = picture_content(store.pictures[known(asked)])
        image = Image.fromarray(decode_picture(content, _SHOWN_SIDE, easel.decoding).pixels)
        return {"picture": data_address(encode(shrunk(image, _SHOWN_SIDE)))}

    @app.post("/painting", summary="A picture's saved strokes")
    def painting(asked: OnPicture) -> dict[str, Any]:
        with saving:
            return state_of(known(asked))

    @app.post("/stroke", summary="Save a stroke; the value 255 erases, and an id counts once")
    def stroke(new: NewStroke) -> dict[str, Any]:
        with saving:
            store.paint(known(new), Stroke(new.id, new.value, new.radius, new.points))
            return state_of(new.picture)

    @app.post("/undo", summary="Undo or redo a stroke")
    def undo(undoing: Undoing) -> dict[str, Any]:
        with saving:
            store.change(known(undoing), lambda old: old.with_state(undoing.id, undoing.state))
            return state_of(undoing.picture)

    @app.post("/class", summary="Add or rename a class")
    def name_class(naming: Naming) -> dict[str, Any]:
        with saving:
            if naming.value is None:
                return {"value": store.add_class(naming.name)} | overview()
            store.rename_class(naming.value, naming.name)
            return {"value": naming.value} | overview()

    @app.post("/remove", summary="Remove a class, and erase its strokes or give them to another")
    def remove_class(removing: Removing) -> dict[str, Any]:
        with saving:
            store.remove_class(removing.value, removing.heir)
            return {"value": removing.heir} | overview()

    @app.post("/map", summary="Learn from all the saved strokes, and guess a picture's classes")
    def guess(asked: OnPicture) -> dict[str, Any]:
        with learning:
            with saving:
                paintings = store.paintings()
            values = easel.sketcher.sketch(known(asked), paintings)
            is_rough = easel.sketcher.is_rough
        if values is None:
            return {"map": None, "cover": {}, "is_rough": False}
        image = Image.fromarray(values)
        counts = image.histogram()[:UNLABELLED]
        return {
            "map": data_address(coloured_png(image, transparency=UNLABELLED), "png"),
            "cover": {value: n / sum(counts) for value, n in enumerate(counts) if n},
            "is_rough": is_rough,
        }

    return app
