"""Joining a timeline's equal neighbours into events."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from sortal.core.errors import SortalError
from sortal.core.model.predictions import Answered, Stream
from sortal.core.model.specs import InputSpec


def joined_segments(stream: Stream, spec: InputSpec) -> Stream:
    """An event has its windows' mean confidence, and is familiar if most of them are."""
    if "end" not in spec.details and getattr(spec.cutting, "unit", None) != "window":
        raise SortalError(
            "--segments joins the windows of a recording, and this model gives these inputs no "
            "timeline. Leave the flag out."
        )
    return _events(stream)


def segment_details(spec: InputSpec) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*spec.details, "end"]))


def _events(stream: Stream) -> Iterator[Answered]:
    event: _Event | None = None
    for one in stream:
        if event and not event.takes(one):
            yield event.answer()
            event = None
        event = event or _Event(one)
        event.add(one)
    if event:
        yield event.answer()


class _Event:
    def __init__(self, first: Answered) -> None:
        self._first, self._end = first, first.example.place.end
        self._windows, self._familiar, self._confidence = 0, 0, 0.0
        self._probabilities = Counter[str]()

    def takes(self, one: Answered) -> bool:
        """Windows that failed join too, under the first one's cause."""
        own, place = self._first.prediction, one.example.place
        if self._end is None or place.time is None or place.end is None:
            return False
        follows = abs(place.time - self._end) < (place.end - place.time) / 2
        return follows and (own.path, own.label) == (one.prediction.path, one.prediction.label)

    def add(self, one: Answered) -> None:
        self._end, self._windows = one.example.place.end, self._windows + 1
        self._familiar += bool(one.prediction.familiar)
        self._confidence += one.prediction.confidence or 0
        self._probabilities.update(one.prediction.probabilities)

    def answer(self) -> Answered:
        example, prediction = self._first
        prediction = replace(prediction, details=prediction.details | {"end": self._end})
        if prediction.error is None:
            prediction = replace(
                prediction,
                confidence=self._confidence / self._windows,
                familiar=2 * self._familiar > self._windows,
                probabilities={k: p / self._windows for k, p in self._probabilities.items()},
            )
        return Answered(replace(example, place=replace(example.place, end=self._end)), prediction)
