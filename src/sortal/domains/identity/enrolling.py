"""Enrolling, identifying, verifying and forgetting."""

from dataclasses import replace
from typing import Any

from sortal.core.data.labels import clean_label
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError, count
from sortal.core.files import PathLike
from sortal.core.model.specs import PictureSpec
from sortal.core.workers import log, progress
from sortal.domains.identity.gallery import Gallery, Match
from sortal.domains.identity.templates import SIZE, read_people


def as_gallery(gallery: Gallery | PathLike, weights: PathLike | None = None) -> Gallery:
    return gallery if isinstance(gallery, Gallery) else Gallery(gallery, weights)


def enroll(
    gallery: Gallery | PathLike,
    data: Any,
    labels: Any = None,
    *,
    person: str | None = None,
    layout: str | None = None,
    pattern: str | None = None,
    weights: PathLike | None = None,
) -> str:
    """Create or extend a gallery, and say what it now holds. With `person`, all data is theirs."""
    opened = as_gallery(gallery, weights)
    if person is None:
        examples = read_people(data, DataOptions(layout=layout, pattern=pattern), labels).examples
    elif name := clean_label(str(person)):
        examples = [replace(one, labels=name) for one in PictureSpec(SIZE).examples(data)]
    else:
        raise SortalError("--person needs a name.")
    added, known, failed = opened.enroll(examples)
    for template in failed[:20]:
        log.warning("Left out %s: %s.", template.example.name, template.error)
    lines = [
        f"Enrolled {count(added, 'picture')}; {known:,} there already; {len(failed):,} unusable.",
        f"The gallery has {count(len(opened.people), 'person', 'people')}.",
        f"It matches by {opened.contents.metric.kind}.",
        f"identify accepts from {opened.threshold()}.",
    ]
    return "\n".join(lines)


def identify(
    gallery: Gallery | PathLike,
    inputs: Any,
    *,
    top: int = 1,
    false_accept_rate: float | None = None,
    weights: PathLike | None = None,
) -> list[Match]:
    """For each picture, the best `top` candidates, and whether the first is accepted."""
    opened = as_gallery(gallery, weights)
    log.info("Accepting from %s.", opened.threshold(false_accept_rate))
    return list(progress(opened.identify(inputs, top=top, rate=false_accept_rate), "Identifying"))


def verify(
    gallery: Gallery | PathLike,
    person: str,
    inputs: Any,
    *,
    false_accept_rate: float | None = None,
    weights: PathLike | None = None,
) -> list[Match]:
    """For each picture, whether it is of this person."""
    opened = as_gallery(gallery, weights)
    matches = opened.verify(person, inputs, rate=false_accept_rate)
    log.info("Accepting from %s.", opened.threshold(false_accept_rate, verifying=True))
    return list(matches)


def forget(gallery: Gallery | PathLike, person: str) -> str:
    """Remove a person, and refit the metric so that nothing of their pictures is left."""
    return f"Forgot {person} and their {count(as_gallery(gallery).forget(person), 'picture')}."
