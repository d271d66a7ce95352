"""What a model learnt from, so that `evaluate` can leave it out. It stays in the run's folder."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from sortal.core.audit.checks import copies_of_training
from sortal.core.audit.findings import Finding
from sortal.core.audit.subjects import FROM_TAGS
from sortal.core.data.dataset import Example
from sortal.core.data.labels import plain_word
from sortal.core.data.sources import Unavailable
from sortal.core.errors import SortalError, count
from sortal.core.features.feature_set import ExampleInfo, FeatureSet, unit_rows

LEARNT_FILE = "learnt.npz"
FORMAT_VERSION = 1
_MOST_WIDTH = 1024
_NUMBERED_ANEW = set(FROM_TAGS) - {"date", "camera"}
"""Sites and bursts get numbers that mean nothing in other data."""


@dataclass(frozen=True)
class Learnt:
    fingerprint: str
    """The model's, which ties the two files together."""
    names: list[str]
    labels: list[tuple[str, ...]]
    infos: list[ExampleInfo]
    embeddings: np.ndarray
    """The model's own, `narrowed`."""
    subjects: dict[str, list[str]]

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
                for name, values in subjects.items()
                if name not in _NUMBERED_ANEW
            },
        )

    def among(
        self, feature_set: FeatureSet, subjects: dict[str, list[str]]
    ) -> tuple[np.ndarray, list[Finding]]:
        """Marks the rows that were learnt, or that share content or a subject with one that was."""
        own, gone = feature_set.dataset, Unavailable("learnt earlier")
        examples = [replace(one, part="test") for one in own.examples] + [
            Example(f"{name} (learnt)", gone, labels, "train")
            for name, labels in zip(self.names, self.labels, strict=True)
        ]
        features = np.concatenate([narrowed(feature_set.embeddings), self.embeddings])
        joined = FeatureSet(
            replace(own, examples=examples), feature_set.infos + self.infos, features, slice(None)
        )
        marks, findings = copies_of_training(joined)
        marks = marks[: len(own)]
        learnt_subjects = {plain_word(name): set(values) for name, values in self.subjects.items()}
        for name, values in subjects.items():
            known = learnt_subjects.get(plain_word(name), set())
            shared = np.array([value.casefold() in known for value in values])
            marks |= shared
            if shared.any():
                row = int(shared.argmax())
                size = count(int(shared.sum()), own.noun)
                detail = f"the model learnt from the {name} of {size}, such as {values[row]}"
                findings.append(Finding("group_across_splits", own.names[row], (), detail))
        return marks, findings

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


def load_learnt(path: Path, fingerprint: str) -> Learnt | None:
    """None if the file is missing, damaged or another model's."""
    try:
        with np.load(path) as stored:
            about = json.loads(stored["about"].tobytes())
            if about["format_version"] > FORMAT_VERSION:
                raise SortalError(f"{path} is of a newer Sortal. Upgrade Sortal.")
            if about["fingerprint"] != fingerprint:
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
            return Learnt(
                fingerprint, about["names"], labels, infos, stored["embeddings"], about["subjects"]
            )
    except (OSError, BadZipFile, ValueError, KeyError, EOFError):
        return None


def narrowed(embeddings: np.ndarray) -> np.ndarray:
    """Wide ones are folded, which keeps near neighbours near, in the same way on every machine."""
    if (width := embeddings.shape[1]) > _MOST_WIDTH:
        padded = np.pad(embeddings, ((0, 0), (0, -width % _MOST_WIDTH)))
        folds = padded.reshape(len(padded), -1, _MOST_WIDTH)
        embeddings = unit_rows(folds[:, ::2].sum(axis=1) - folds[:, 1::2].sum(axis=1))
    return embeddings.astype(np.float16)
