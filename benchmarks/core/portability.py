"""The install's size, the time to a first prediction, and the model file without Sortal."""

import shlex
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import sortal
from benchmarks.measuring import PHOTO_SETS, SORTAL, parser_for, print_table, scratch, timed

HERE = Path(__file__).resolve().parent


def agreement(runs, photos, *prefix):
    same = []
    for name, run in runs.items():
        bare = timed(*prefix, sys.executable, HERE / "bare.py", run.model.path, *photos[name])
        labels = run.predict(photos[name]).labels
        same += [a == b for a, b in zip(bare.output.splitlines(), labels, strict=True)]
    return f"{sum(same)} of {len(same)} ({np.mean(same):.1%})"


def enlarged(paths, folder):
    """Large enough for Sortal to decode them at a reduced size."""
    for path in paths:
        target = folder / "-".join(path.parts[-4:]).replace(".png", ".jpg")
        Image.open(path).resize((1600, 1400), Image.Resampling.LANCZOS).save(target, quality=92)
        yield target


def rows(given, folder):
    runs = {name: sortal.train(given.data / name, out=folder / name) for name in PHOTO_SETS}
    photos = {name: sorted((given.data / name / "test").glob("*/*")) for name in runs}
    few = {name: paths[:: -(-len(paths) // given.sample)] for name, paths in photos.items()}
    yield "bare ONNX Runtime gives predict's label", agreement(runs, photos)
    large = {name: list(enlarged(paths[::3], folder)) for name, paths in photos.items()}
    yield "the same, on a full-size decode of large photos", agreement(runs, large)
    if given.emulator:
        yield (
            f"the same, under {given.emulator}",
            agreement(runs, few, *shlex.split(given.emulator)),
        )

    command = [*SORTAL, "predict", runs["weeds"].folder, photos["weeds"][0]]
    yield "predict on one photo", f"{np.median([timed(*command).seconds for _ in range(7)]):.2f} s"
    if given.torch_python:
        times = [timed(given.torch_python, "-c", "import torch, timm").seconds for _ in range(3)]
        yield "import torch, timm", f"{np.median(times):.2f} s"

    timed(sys.executable, "-m", "venv", folder / "base")
    timed(folder / "base/bin/python", "-m", "pip", "install", HERE.parents[1])
    files = [path for path in (folder / "base").rglob("*") if not path.is_symlink()]
    yield "base install", f"{sum(path.stat().st_size for path in files) / 1e6:.0f} MB"
    yield (
        "torch in it",
        any(path.name == "torch" for path in files if path.parent.name == "site-packages"),
    )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--emulator", help="a prefix such as 'qemu-x86_64 -cpu Haswell'")
    parser.add_argument("--sample", type=int, default=50, help="pictures per set for the emulator")
    parser.add_argument("--torch-python", help="a Python that has torch and timm")
    with scratch() as folder:
        print_table(["what", "result"], rows(parser.parse_args(), folder))
