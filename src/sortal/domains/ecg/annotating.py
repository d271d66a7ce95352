"""Writing each record's classified beats as a WFDB annotation file."""

from itertools import groupby
from pathlib import Path

from sortal.core.errors import SortalError
from sortal.core.files import make_output_folder, save_beside_others
from sortal.core.model.model import Model
from sortal.core.model.predictions import Stream
from sortal.domains.ecg.record_specs import BeatsSpec
from sortal.domains.ecg.wfdb_records import encode_annotations


def annotate_records(stream: Stream, model: Model, folder: Path) -> Stream:
    if not isinstance(model.card.input, BeatsSpec):
        raise SortalError("--annotate needs a model that was trained on the beats of records.")
    make_output_folder(folder)
    return _annotating(stream, folder)


def _annotating(stream: Stream, folder: Path) -> Stream:
    for path, beats in groupby(stream, lambda one: one.example.name):
        samples, labels = [], []
        for beat in beats:
            if beat.prediction.label is not None and beat.example.place.sample is not None:
                samples.append(beat.example.place.sample)
                labels.append(beat.prediction.label)
            yield beat
        if samples:
            content = encode_annotations(samples, labels, beat.example.place.rate)
            save_beside_others(content, folder, f"{Path(path).stem}.sortal")
