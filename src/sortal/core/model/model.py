"""Loading a model file and predicting with it."""

import copy
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from sortal.core.cluster import spread
from sortal.core.data.dataset import LABEL_SEPARATOR, Example
from sortal.core.data.sources import read_bytes
from sortal.core.data.tasks import PIXEL_STEPS
from sortal.core.data.tiles import Tiling
from sortal.core.data.video import is_video
from sortal.core.errors import SortalError, UnreadableError, some
from sortal.core.files import holds, places_of_run
from sortal.core.lazy import resolve
from sortal.core.model.card import FORMAT_VERSION, METADATA_KEY, Card
from sortal.core.model.explanations import Explanation, evidence_heat, occlusion_heat
from sortal.core.model.predictions import Answered, Prediction, Predictions, Stream
from sortal.core.model.runtime import Feeds, Outputs, open_session, run_examples, run_feeds
from sortal.core.model.segments import joined_segments
from sortal.core.model.specs import PictureSpec
from sortal.core.workers import batches, parallel_map

MODEL_FILE = "model.onnx"
ANSWER_OUTPUTS = ("probabilities", "familiarity")
_FOR_RECORDINGS = "core.model.window_specs:for_recordings"


class Model:
    """A trained classifier. One object may serve many threads."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Open a model file, or the one in a run's folder."""
        self._given = Path(path).expanduser()
        if self._given.is_dir():
            self._given /= MODEL_FILE
        try:
            self.serialized = read_bytes(self._given)
            """The file as it was when it was opened."""
        except UnreadableError as error:
            raise SortalError(f"Cannot open the model {self._given}: {error}.") from error
        self._resolved = self._given.parent.resolve()
        try:
            self._session = open_session(self.serialized)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            cause = _why_not_loadable(self.serialized, error)
            raise SortalError(f"{self._given} {cause}") from error
        self.card = _read_card(self._session.get_modelmeta().custom_metadata_map, self._given)
        self.outputs = [output.name for output in self._session.get_outputs()]
        self.input_shapes = {one.name: one.shape for one in self._session.get_inputs()}

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the model itself, as its file may be replaced meanwhile."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _session=open_session(state["serialized"]))

    def __copy__(self) -> "Model":
        twin = object.__new__(Model)
        twin.__dict__.update(self.__dict__)
        return twin

    def __repr__(self) -> str:
        return f"Model({str(self._given)!r}, {self.card.method}, {len(self.classes)} classes)"

    @property
    def path(self) -> Path:
        """Its file: under earlier/ once a later run took its place. If gone, where it was."""
        return self.beside(self._given.name) or self._given

    def beside(self, name: str) -> Path | None:
        """The file of this name in the folder that holds this very model now, if there is one."""
        for place in places_of_run(self._given.parent, self._resolved):
            if (place / name).is_file() and holds(place / self._given.name, self.serialized):
                return place / name
        return None

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    def predict(self, inputs: Any, **reading: Any) -> Predictions:
        """Classify paths, folders, PIL images or arrays: one of them, or many. See `reading`.

        With `segments=True`, a recording's equal neighbouring windows are joined into events.
        """
        return Predictions(list(self.stream(inputs, **reading)), self.classes)

    def stream(
        self, inputs: Any, *, segments: bool = False, **reading: Any
    ) -> Iterator[Prediction]:
        """Like `predict`, an answer at a time, in flat memory."""
        model = self.reading(inputs, **reading)
        stream = model.answers(model.card.input.examples(inputs))
        if segments:
            stream = joined_segments(stream, model.card.input)
        yield from (one.prediction for one in stream)

    def reading(
        self,
        inputs: Any,
        *,
        tile: int | None = None,
        overlap: float | None = None,
        fps: float | None = None,
        leads: str | Sequence[str] | None = None,
        rate: float | None = None,
    ) -> "Model":
        """This model, with other tiles (0 for none), or taking `fps` frames a second of video.

        `leads` are those of a record that stand for the model's, in order. `rate` is that of
        recordings which do not state theirs.
        """
        spec = self.card.input
        if spec.kind == "signal":
            spec = resolve(_FOR_RECORDINGS)(spec, inputs, rate)
        if rate is not None and getattr(spec, "own_rate", None) is None:
            raise SortalError("--rate is for long recordings that do not state their rate.")
        if leads is not None:
            if not hasattr(spec, "with_leads"):
                raise SortalError("--leads is for models that learnt from records or recordings.")
            spec = spec.with_leads(leads)
        if spec is not self.card.input:
            model = copy.copy(self)
            model.card = replace(self.card, input=spec)
            return model.reading(inputs, tile=tile, overlap=overlap, fps=fps)
        if fps is None and any(
            map(is_video, inputs if isinstance(inputs, list | tuple) else [inputs])
        ):
            fps = 1.0 if spec.kind == "picture" else None
        if (tile, overlap, fps) == (None, None, None):
            return self
        if not isinstance(spec, PictureSpec):
            raise SortalError("--tile, --overlap and --fps are for models of pictures.")
        if self.card.maps_pixels and (tile or overlap):
            raise SortalError("--tile and --overlap are for models of whole pictures or tiles.")
        if fps is not None and not 0 < fps <= 1000:
            raise SortalError(f"--fps is {fps}; give a number of frames a second, up to 1,000.")
        own_tile, own_overlap = astuple(spec.cutting) if spec.cutting else (0, 0.0)
        tile, overlap = (
            own_tile if tile is None else tile,
            own_overlap if overlap is None else overlap,
        )
        model, tiling = copy.copy(self), Tiling(tile, overlap) if tile else None
        model.card = replace(self.card, input=replace(spec, cutting=tiling, frames_per_second=fps))
        return model

    def explain(self, inputs: Any, label: str | None = None) -> list[Explanation]:
        """For each input, its answer and a heat map of what speaks for it, or for `label`."""
        return list(self.explanations(self.card.input.examples(inputs), label))

    def explanations(self, examples: Iterable[Example], label: str | None) -> Iterator[Explanation]:
        self.require_class(label)
        return parallel_map(lambda example: self.explain_one(example, label), examples)

    def require_class(self, label: str | None) -> None:
        if label is not None and label not in self.classes:
            raise SortalError(f"The label is {label!r}; choose from {some(self.classes, 12)}.")

    def explain_one(self, example: Example, label: str | None = None) -> Explanation:
        if self.card.maps_pixels:
            explanation: Explanation = resolve(PIXEL_STEPS["explain"])(self, example, label)
            return explanation
        try:
            feeds, shown = self.card.input.read_to_show(example)
        except UnreadableError as error:
            return Explanation(self.answer(example, error))
        has_evidence = "evidence" in self.outputs
        outputs = self.run(feeds, [*ANSWER_OUTPUTS, "evidence"] if has_evidence else ANSWER_OUTPUTS)
        prediction, target_type = self.answer(example, outputs), self.card.target_type
        label = label or max(prediction.labels, key=prediction.probabilities.__getitem__)
        index = self.classes.index(label)
        if has_evidence:
            heat = evidence_heat(outputs["evidence"], index, target_type)
        else:
            heat = occlusion_heat(
                lambda one: self.run(one)["probabilities"], feeds, index, target_type
            )
        return Explanation(prediction, label, heat, shown)

    def answers(self, examples: Iterable[Example], mapping: Callable[..., Any] = spread) -> Stream:
        """In order. `mapping` is like `map`, and by default uses all cores, or the cluster."""
        if self.card.maps_pixels:
            pictures, to_map = tee(examples)
            found = mapping(partial(resolve(PIXEL_STEPS["predict"]), self), to_map)
            yield from (Answered(*pair[::-1]) for pair in zip(found, pictures, strict=True))
            return
        sent, to_send = tee(batches(examples, self.card.input.batch))
        for outputs, batch in zip(mapping(self._run_batch, to_send), sent, strict=True):
            yield from map(Answered, batch, map(self.answer, batch, outputs))

    def _run_batch(self, examples: list[Example]) -> list[Outputs | UnreadableError]:
        return run_examples(self._session, self.card.input.read, examples, ANSWER_OUTPUTS)

    def run(self, feeds: Feeds, names: Sequence[str] = ANSWER_OUTPUTS) -> Outputs:
        """The graph's outputs for one input, without their leading axis."""
        return run_feeds(self._session, [feeds], names)[0]

    def answer(self, example: Example, outputs: Outputs | UnreadableError) -> Prediction:
        place = example.place.columns()
        details = {name: place.get(name) for name in self.card.details}
        if isinstance(outputs, UnreadableError):
            return Prediction(example.name, error=str(outputs), details=details)
        probabilities = outputs["probabilities"]
        chosen, confidence = self.card.decide(probabilities[None])
        labels = tuple(self.classes[index] for index in np.flatnonzero(chosen))
        return Prediction(
            path=example.name,
            label=LABEL_SEPARATOR.join(labels),
            confidence=float(confidence[0]),
            familiar=bool(outputs["familiarity"] >= self.card.familiar_from),
            labels=labels,
            details=details,
            probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
        )


def _why_not_loadable(serialized: bytes, error: Exception) -> str:
    remedy = f"Give the {MODEL_FILE} that `sortal train` wrote."
    if serialized.startswith((b"\x80", b"PK\3\4")):
        return f"is a pickle or a checkpoint, which Sortal never loads. {remedy}"
    if serialized.startswith(b"SQLite format 3"):
        return "is a gallery, not a model. Use it with `sortal identify`."
    if b"\x12\x06sortal" not in serialized[:16]:  # The producer's name opens the file.
        return f"is not a Sortal model. {remedy}"
    if "protobuf" in str(error).lower() or METADATA_KEY.encode() + b"\x12" not in serialized:
        return "is cut off or damaged. Copy it again from where it was trained."
    return "is damaged, or needs a newer Sortal and ONNX Runtime. Upgrade, or copy it again."


def _read_card(metadata: dict[str, str], path: Path) -> Card:
    if METADATA_KEY not in metadata:
        raise SortalError(
            f"{path} is an ONNX file that Sortal did not write: it names no classes. "
            f"Give the {MODEL_FILE} that `sortal train` wrote."
        )
    try:
        stored = json.loads(metadata[METADATA_KEY])
        if stored["format_version"] > FORMAT_VERSION:
            raise SortalError(
                f"{path} has format version {stored['format_version']}, newer than this Sortal "
                f"reads ({FORMAT_VERSION}). Upgrade Sortal."
            )
        return Card.from_json(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise SortalError(f"{path} has damaged metadata ({error!r}). Copy it again.") from error
