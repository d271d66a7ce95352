"""What a model learnt from, so that `evaluate` can leave it out. It stays in the run's folder."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from sortal.core.audit.checks import copies_of_training
from sortal.core.audit.findings import Finding
from sortal.core.audit.subjects import require_column, values_of
from sortal.core.data.dataset import Example
from sortal.core.data.labels import plain_word
from sortal.core.data.sources import Unavailable
from sortal.core.errors import SortalError, count, listed
from sortal.core.features.feature_set import ExampleInfo, FeatureSet, unit_rows

LEARNT_FILE = "learnt.npz"
FORMAT_VERSION = 1
_MOST_WIDTH = 1024
_NUMBERED_ANEW = ("burst", "gps")
"""These tags get numbers that mean nothing in other data."""


class Leaks(NamedTuple):
    marks: np.ndarray
    """The rows that were learnt, or that share content or a subject with one that was."""
    findings: list[Finding]
    notes: list[str]


@dataclass(frozen=True)
class Learnt:
    fingerprint: str
    """The model's, which ties the two files together."""
    names: list[str]
    labels: list[tuple[str, ...]]
    infos: list[ExampleInfo]
    embeddings: np.ndarray
    """The model's own, `narrowed`."""
    subjects: dict[str, list[str] | None]
    """By grouping, its values; or None for a tag whose values are numbered anew."""

    @classmethod
    def of(
        cls,
        feature_set: FeatureSet,
        subjects: dict[str, list[str]],
        rows: np.ndarray,
        embeddings: np.ndarray,
    ) -> "Learnt":
        examples = [feature_set.dataset.examples[row] for row in rows]
        return cls(
            feature_set.fingerprint(rows),
            [one.name for one in examples],
            [one.labels for one in examples],
            [feature_set.infos[row] for row in rows],
            embeddings,
            {
                name: sorted({values[row].casefold() for row in rows} - {""})
                if name not in _NUMBERED_ANEW or require_column(feature_set.dataset, name, "")
                else None
                for name, values in subjects.items()
            },
        )

    def among(
        self, feature_set: FeatureSet, subjects: dict[str, list[str]], *, new_subjects: bool
    ) -> Leaks:
        """With `new_subjects`, a name that recurs is another subject's, unless a copy shows not."""
        size, noun = len(feature_set.infos), feature_set.dataset.noun
        joined = self._joined_with(feature_set)
        copied, findings = copies_of_training(joined)
        marks, namesakes, unchecked = copied[:size].copy(), np.zeros(size, bool), []
        own = {plain_word(name): values for name, values in subjects.items()}
        for name, known in self.subjects.items():
            values = own.get(plain_word(name))
            # No position is kept, so sites cannot be matched. Bursts can, by their times.
            if values is None or (known is None and name == "gps"):
                unchecked.append(f"each {name}")
                continue
            if known is None:
                bursts = np.array(values_of(joined, name, "--group"))
                shared = sure = np.isin(bursts[:size], bursts[size:]) & (bursts[:size] != "")
            else:
                keys = np.array([value.casefold() for value in values])
                shared = np.isin(keys, known)
                sure = shared & np.isin(keys, keys[copied[:size]])
            marks |= sure
            namesakes |= shared
            if (left_out := sure if new_subjects else shared).any():
                row = int(left_out.argmax())
                detail = (
                    f"training has the same {name} as {count(int(left_out.sum()), noun)} here, "
                    f"such as {values[row]}"
                )
                findings.append(
                    Finding("group_across_splits", joined.dataset.names[row], (), detail)
                )
        namesakes &= ~marks
        notes = []
        if namesakes.any():
            remedy = (
                "They are scored, since --new-subjects says that they are of other subjects."
                if new_subjects
                else "If they are of other subjects with the same names, add --new-subjects."
            )
            number = count(int(namesakes.sum()), noun)
            notes.append(f"Only a subject's name ties {number} to training, and no copy. {remedy}")
        if unchecked:
            notes.append(
                f"Training kept {listed(unchecked)} together, which could not be checked here. "
                f"The score is too high if these {noun}s share one with training."
            )
        return Leaks(marks if new_subjects else marks | namesakes, findings, notes)

    def _joined_with(self, feature_set: FeatureSet) -> FeatureSet:
        """Its rows as a test part, and then the learnt ones as the training part."""
        own, gone = feature_set.dataset, Unavailable("learnt earlier")
        examples = [replace(one, part="test") for one in own.examples] + [
            Example(f"{name} (learnt)", gone, labels, "train")
            for name, labels in zip(self.names, self.labels, strict=True)
        ]
        features = np.concatenate([narrowed(feature_set.embeddings), self.embeddings])
        return FeatureSet(
            replace(own, examples=examples), feature_set.infos + self.infos, features, slice(None)
        )

    def save(self, path: Path) -> None:
        previews = [one.preview for one in self.infos]
        is_picture = isinstance(previews[0], bytes)
        flat = [np.frombuffer(one, np.uint8) if is_picture else one.ravel() for one in previews]
        about = {
            "format_version": FORMAT_VERSION,
            **{
                name: getattr(self, name) for name in ("fingerprint", "names", "labels", "subjects")
            },
            "facts": [{k: v for k, v in one.facts.items() if k != "gps"} for one in self.infos],
            "channels": None if is_picture else len(previews[0]),
        }
        path.touch(mode=0o600)  # It holds a small copy of every example.
        np.savez(
            path,
            about=np.frombuffer(json.dumps(about).encode(), np.uint8),
            digests=np.array([np.frombuffer(one.digest, np.uint8) for one in self.infos]),
            previews=np.concatenate(flat),
            ends=np.cumsum([len(one) for one in flat]),
            embeddings=self.embeddings,
        )


def load_learnt(path: Path, fingerprint: str, width: int) -> Learnt | None:
    """None if the file is missing, damaged or another model's. `width` is of its embeddings."""
    try:
        with np.load(path) as stored:
            about = json.loads(stored["about"].tobytes())
            if about["format_version"] > FORMAT_VERSION:
                raise SortalError(f"{path} is of a newer Sortal. Upgrade Sortal.")
            embeddings = stored["embeddings"]
            if about["fingerprint"] != fingerprint or embeddings.shape[1] != min(
                width, _MOST_WIDTH
            ):
                return None
            previews, channels = (
                np.split(stored["previews"], stored["ends"][:-1]),
                about["channels"],
            )
            infos = [
                ExampleInfo(
                    digest.tobytes(),
                    facts,
                    flat.reshape(channels, -1) if channels else flat.tobytes(),
                )
                for digest, facts, flat in zip(
                    stored["digests"], about["facts"], previews, strict=True
                )
            ]
            labels = [tuple(one) for one in about["labels"]]
            return Learnt(fingerprint, about["names"], labels, infos, embeddings, about["subjects"])
    except (OSError, BadZipFile, ValueError, KeyError, EOFError):
        return None


def narrowed(embeddings: np.ndarray) -> np.ndarray:
    """Wide ones are folded, which keeps near neighbours near, in the same way on every machine."""
    if (width := embeddings.shape[1]) > _MOST_WIDTH:
        padded = np.pad(embeddings, ((0, 0), (0, -width % _MOST_WIDTH)))
        folds = padded.reshape(len(padded), -1, _MOST_WIDTH)
        embeddings = unit_rows(folds[:, ::2].sum(axis=1) - folds[:, 1::2].sum(axis=1))
    return embeddings.astype(np.float16)
