"""What both the released code and today's are asked. Paths are relative to the stored files."""

import argparse
import csv
import inspect
from pathlib import Path

import sortal
from sortal.cli.main import build_parser

SMALL, FEW = {"size": 56}, {"features": 168}
ELA = {"backbones": "mobilenetv3_small_100.lamb_in1k", "size": 32, "epochs": 1, "quality": 30}
TRACES = {"epochs": 1, "width": 8, "patch": 48}

MODELS = {
    "picture": ("photos", "new-photos", {"settings": SMALL}),
    "tiles": ("photos", "new-photos", {"settings": SMALL, "tile": 64, "overlap": 0.25}),
    "multi-label": ("tags.csv", "new-photos", {"settings": SMALL}),
    "deep": ("deep", "new-deep", {"settings": SMALL}),
    "signal": ("signals.csv", "signals.csv", {"settings": FEW, "positive": "1", "recall": 0.9}),
    "windows": ("records", "new-records", {"settings": FEW, "unit": "window", "window": 3}),
    "beats": ("records", "new-records", {"settings": FEW, "rate": 120, "band": [1, 30]}),
    "ela": ("photos", "new-photos", {"method": "ela-efficientnet", "settings": ELA}),
    "traces": ("photos", "new-photos", {"method": "traces", "settings": TRACES}),
}
"""Each model's training data, the inputs that it is asked about, and the keywords of `train`."""

STUDIES = {
    "pictures": ("photos", {"methods": "probe:size=56,probe:size=56:penalty=1"}),
    "tiles": ("photos", {"methods": "probe:size=56,probe:size=56:penalty=1", "tile": 64}),
    "signals": ("signals.csv", {"methods": "kernels:features=84,pooling-cnn:epochs=1"}),
    "beats": ("records", {"methods": "kernels:features=84,kernels:features=168"}),
}
CARDS = {"card": {}, "tiled-card": {"tile": 32}}
"""Folders that hold a sortal-labels.csv, and how they were opened for labelling."""

_METHODS = {"Model": ("predict", "stream", "explain"), "Gallery": ("identify", "verify", "forget")}


def model_answers(name):
    model = sortal.load(f"models/{name}/model.onnx")
    answers = model.predict(MODELS[name][1])
    return {
        "classes": model.classes,
        "answers": [one.to_dict(probabilities=True) for one in answers],
    }


def gallery_answers(path):
    identified = sortal.identify(path, "new-photos", top=2)
    verified = sortal.verify(path, "person0", "people/person0")
    return [
        [one.path, one.label, one.score, bool(one.accepted), one.error, one.candidates]
        for one in (*identified, *verified)
    ]


def compare(name):
    data, keywords = STUDIES[name]
    return sortal.compare(data, out=f"studies/{name}", folds=2, **keywords)


def train_on_labels(card, out):
    return sortal.train(card, out=out, settings=SMALL, folds=2)


def predictions_of(run):
    """The rows of a run's predictions.csv, with the figures as numbers."""
    with Path(run, "predictions.csv").open(encoding="utf-8", newline="") as stream:
        return [
            {
                name: float(cell) if name == "confidence" or name.startswith("p_") else cell
                for name, cell in row.items()
            }
            for row in csv.DictReader(stream)
        ]


def command_line():
    """Each command, flag and choice, as the words that a user would type."""
    return sorted(_words(build_parser(), "sortal"))


def _words(parser, before):
    yield before
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from _words(command, f"{before} {name}")
            continue
        for flag in action.option_strings or ["ARGUMENT"]:
            yield f"{before} {flag}"
            yield from (f"{before} {flag} {choice}" for choice in action.choices or ())


def python_names():
    """Each public name with its keywords, and the places of those that may go without a name."""
    from sortal import networks

    public = {name: getattr(sortal, name) for name in dir(sortal)}
    public |= {f"networks.{name}": getattr(networks, name) for name in networks.__all__}
    for owner, names in _METHODS.items():
        public |= {f"{owner}.{name}": getattr(public[owner], name) for name in names}
    found = list(public)
    for name, thing in public.items():
        if not callable(thing) or thing is sortal.SortalError:
            continue
        for place, one in enumerate(inspect.signature(thing).parameters.values()):
            if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
                found.append(f"{name}({one.name}=)")
            if one.kind is one.POSITIONAL_OR_KEYWORD:
                found.append(f"{name}({one.name} in place {place})")
    return found
