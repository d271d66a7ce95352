"""A model behind HTTP, with its page."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import generate_latest

from sortal.core.data.dataset import Example
from sortal.core.data.sources import Signal
from sortal.core.data.tasks import PIXEL_STEPS
from sortal.core.errors import TOO_LARGE
from sortal.core.lazy import resolve
from sortal.core.model.drift import Drift
from sortal.core.model.explanations import encode
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answer, Answered, Prediction
from sortal.core.model.segments import joined_segments
from sortal.core.report.page import data_address
from sortal.core.report.timelines import Moment, Timeline, counts_steps, outlined
from sortal.core.workers import batches, usable_cores
from sortal.web.guards import Limits
from sortal.web.hosting import add_page, guarded_app
from sortal.web.monitoring import Monitor
from sortal.web.uploads import REQUEST_BODY, read_upload

DRIFT_WINDOW = 1000
MAX_ANSWERS, MAX_EXPLANATIONS = 200_000, 100
"""For one file, which may hold many rows, beats or tiles."""
MAX_VALUES, _MOST_HELD_VALUES = 500_000_000, 10_000_000

_STATUSES: dict[int | str, dict[str, Any]] = {
    200: {"description": '{"predictions": [{"path", "label", "confidence", "familiar", "error"}]}'},
    413: {"description": "Too many bytes, pixels or inputs"},
    422: {
        "description": "An input could not be used; `detail` says why, and the rest are answered"
    },
    503: {"description": "The queue is full"},
}


Replies = list[tuple[Prediction, Answer]]
"""Each prediction, with the JSON that goes out for it."""


def _bounded(examples: Iterable[Example], most: int) -> Iterator[Example]:
    """The parts are counted before any work, unless they would fill memory, as sound can."""
    held, values = list[Example](), 0
    for number, one in enumerate(examples):
        values += one.source.samples.size if isinstance(one.source, Signal) else 0
        if number >= most:
            raise HTTPException(413, f"The limit is {most:,} answers a file here.")
        if values > MAX_VALUES:
            raise HTTPException(413, f"The limit is {MAX_VALUES:,} samples a file here.")
        held.append(one)
        if values > _MOST_HELD_VALUES:
            yield from held
            held.clear()
    yield from held


def _timeline(model: Model, answered: list[Answered]) -> Answer:
    spec, name = model.card.input, answered[0].example.name
    moments = [Moment(example, one.label or "") for example, one in answered]
    drawing = Timeline(name, moments, model.classes, counts_steps(spec.cutting))
    return {
        "path": name,
        "picture": data_address(drawing.svg().encode(), "svg+xml"),
        "colours": drawing.legend,
        "events": [one.to_dict() for _, one in joined_segments(iter(answered), spec)],
    }


def create_app(model: Model, limits: Limits) -> FastAPI:
    app = guarded_app("Sortal", limits)
    add_page(app, "/", __package__, "predict.html")
    spec, drift = model.card.input, Drift(model.card, DRIFT_WINDOW)
    monitor = Monitor(drift)
    workers = ThreadPoolExecutor(usable_cores())

    def parts_of(upload: Example, most: int) -> tuple[Model, Iterator[Example]]:
        """With the model as it reads this upload, which may be a long recording."""
        own = model.reading([upload]) if spec.kind == "signal" else model
        return own, _bounded(own.card.input.examples([upload]), most)

    async def respond(
        request: Request, work: Callable[[Example], Replies], more: Answer | None = None
    ) -> JSONResponse:
        """The work may add to `more`, which goes out beside the answers."""
        loop, uploads = asyncio.get_running_loop(), await read_upload(request)
        by_file: list[Replies] = []
        for some in batches(uploads, usable_cores()):  # So that a long request shares the cores.
            by_file += await asyncio.gather(*(loop.run_in_executor(workers, work, u) for u in some))
        answers = [answer for of_file in by_file for _, answer in of_file]
        for prediction, _ in chain.from_iterable(by_file):
            drift.add(prediction)
            monitor.answers.labels("failed" if prediction.error else "answered").inc()
        failed = [found[0][0] for found in by_file if found and all(one.error for one, _ in found)]
        if not failed:
            return JSONResponse({"predictions": answers, **(more or {})})
        detail = "; ".join(f"{one.path}: {one.error}" for one in failed[:5])
        too_large = any(str(one.error).startswith(TOO_LARGE) for one in failed)
        return JSONResponse({"detail": detail, "predictions": answers}, 413 if too_large else 422)

    @app.post(
        "/predict",
        summary="Classify files or signals",
        openapi_extra=REQUEST_BODY,
        responses=_STATUSES,
    )
    async def predict(
        request: Request,
        top: int = Query(0, ge=0),
        probabilities: bool = False,
        segments: bool = False,
        timeline: bool = False,
    ) -> JSONResponse:
        """`segments` joins a recording's equal windows into events; `timeline` draws them."""
        drawn: list[Answer] = []

        def work(upload: Example) -> Replies:
            own, parts = parts_of(upload, MAX_ANSWERS)
            found = own.answers(parts, map)  # It has a core already.
            answered = [Answered(outlined(example), one) for example, one in found]
            if timeline and answered[1:] and all(one.place.end is not None for one, _ in answered):
                drawn.append(_timeline(own, answered))
            stream = joined_segments(iter(answered), own.card.input) if segments else answered
            return [(one, one.to_dict(top, probabilities)) for _, one in stream]

        with monitor.seconds.time():
            return await respond(request, work, {"timelines": drawn} if timeline else None)

    @app.post(
        "/explain",
        summary="Classify, and add `heat` (numbers) and `overlay` (a JPEG's data address)",
        openapi_extra=REQUEST_BODY,
        responses=_STATUSES,
    )
    async def explain(request: Request, label: str | None = None) -> JSONResponse:
        model.require_class(label)

        def describe(own: Model, example: Example) -> tuple[Prediction, Answer]:
            found = own.explain_one(example, label)
            answer = found.prediction.to_dict(top=3)
            if found.heat is not None:
                answer["heat"] = found.heat.astype(float).round(3).tolist()
                answer["overlay"] = data_address(encode(found.overlay(480)))
            return found.prediction, answer

        def work(upload: Example) -> Replies:
            own, parts = parts_of(upload, MAX_EXPLANATIONS)
            return [describe(own, one) for one in list(parts)]

        return await respond(request, work)

    if model.card.maps_pixels:

        @app.post(
            "/map",
            summary="Classify, and add `classes` (a PNG's data address), `overlay` and `regions`",
            openapi_extra=REQUEST_BODY,
            responses=_STATUSES,
        )
        async def map_pixels(request: Request) -> JSONResponse:
            def work(upload: Example) -> Replies:
                send = resolve(PIXEL_STEPS["send"])
                own, parts = parts_of(upload, MAX_EXPLANATIONS)
                return [
                    (one, one.to_dict() | ({} if one.error else send(model, example, one)))
                    for example, one in own.answers(parts, map)
                ]

            return await respond(request, work)

    @app.get("/model", summary="What the model takes and answers")
    async def about() -> Answer:
        card = model.card
        return {
            "method": card.method,
            "classes": card.classes,
            "kind": spec.kind,
            "task": card.target_type.name,
            "details": card.details,
        }

    @app.get("/drift", summary=f"The latest {DRIFT_WINDOW:,} answers against training")
    async def drift_report() -> Answer:
        return drift.report()

    @app.get("/metrics", summary="For Prometheus")
    async def metrics() -> Response:
        return Response(generate_latest(monitor.registry), media_type="text/plain; version=0.0.4")

    return app
