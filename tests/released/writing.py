"""Run with the released code: writes one of each stored file here, and its answers about them.

`helpers`, `test_records` and `sortal` are all the released commit's, so the inputs never change.
"""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import questions
from helpers import TINTS, make_folders, texture, waves
from PIL import Image
from sortal.api.labelling import open_labelling
from sortal.data.options import DataOptions
from test_records import write_record

import sortal


def write_inputs():
    photos = make_folders(Path("photos"), {"red": 6, "green": 6, "blue": 6})
    tags = {"red": "warm", "green": "cold", "blue": "cold;dark"}
    rows = [f"{path},{tags[path.parent.name]}\n" for path in sorted(photos.glob("*/*"))]
    Path("tags.csv").write_text("path,label\n" + "".join(rows))

    # Tints between the classes', so that the probabilities are not all 0 or 1.
    between = [(120, 120, 40), (120, 40, 120), (90, 100, 110), TINTS[0]]
    for seed, tint in enumerate(between):
        save(texture(seed, (130, 100), tint), f"new-photos/{seed}.jpg")
    for seed in range(12):
        save(deep(seed, 16 if seed % 2 else 8), f"deep/{seed % 2}/{seed}.png")
    for seed, gain in enumerate((2, 6, 12)):  # Alone, the darker two would get another scale.
        save(deep(20 + seed, gain), f"new-deep/{seed}.png")
    for seed in range(15):
        save(texture(seed, tint=TINTS[seed % 5]), f"people/person{seed % 5}/{seed}.png")
    for seed in range(16):
        save(texture(seed, (32, 32), TINTS[seed % 2]), f"card/DCIM/100CANON/{seed:02}.png")
    for seed in range(6):
        save(texture(seed, (64, 32), TINTS[seed % 2]), f"tiled-card/{seed:02}.png")

    np.savetxt("signals.csv", np.column_stack(waves(24, 40)), delimiter=",")
    for seed in range(4):
        write_record(Path("records"), f"r{seed}", seed, rate=(250, 360)[seed % 2], beats=30)
    write_record(Path("new-records"), "marked", 8, beats=20)
    write_record(Path("new-records"), "unmarked", 9, beats=20, marked=False)


def deep(seed, gain):
    return Image.fromarray(np.asarray(texture(seed).convert("L")).astype(np.uint16) * gain)


def save(picture, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def write_labels(card, options):
    """Label all but two pictures, as the page does, and give the number labelled."""
    session, decisions = open_labelling(card, Path(card, "sortal-labels.csv"), **options)
    names = sorted(session.rows)[:-2]
    truth = [("=red", "grün")[int(name.rpartition("/")[2][:2]) % 2] for name in names]
    decisions.apply([(name, "", label) for name, label in zip(names, truth, strict=True)])
    return len(decisions.labels())


def main():
    write_inputs()
    for name, (data, _, keywords) in questions.MODELS.items():
        sortal.train(data, out=f"models/{name}", folds=2, **keywords)
    for name in questions.STUDIES:
        questions.compare(name)
    sortal.enroll("people.db", "people")
    labelled = {card: write_labels(card, options) for card, options in questions.CARDS.items()}
    for card in questions.CARDS:
        questions.train_on_labels(card, f"labelled/{card}")
    answers = {
        "source": sortal.__file__,
        "models": {name: questions.model_answers(name) for name in questions.MODELS},
        "gallery": questions.gallery_answers("people.db"),
        "labelled": labelled,
        "command_line": questions.command_line(),
        "python_names": questions.python_names(),
        "data_options": asdict(DataOptions()),
    }
    Path("answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main()
