"""What the benchmarks share: timing whole processes, and printing tables."""

import argparse
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SORTAL = [sys.executable, "-m", "sortal"]
PHOTO_SETS = ("weeds", "seedlings", "scenes", "cartoons")


def parser_for(about):
    parser = argparse.ArgumentParser(description=about)
    shared = Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("--data", type=Path, default=shared, help="the folder of data sets")
    return parser


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str


# Linux counts a parent's memory in its child's peak, so a small parent stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def timed(*command):
    """Run a whole process, and give its time, peak memory and standard output."""
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-2000:]}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, figures.split())
    return Timing(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), output)


def seconds_of(work, *arguments, **keywords):
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


@contextmanager
def scratch():
    """A temporary folder, with Sortal's cache inside it."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SORTAL_CACHE"] = str(Path(folder, "cache"))
        yield Path(folder)


def forget_features():
    """Make the next run cold: weights and graphs stay on disk, and nothing of the data does."""
    for path in Path(os.environ["SORTAL_CACHE"]).glob("*"):
        if not path.name.startswith("graphs"):
            path.unlink()


def train(data, out, *flags):
    """Time `sortal train`, and give the timing and metrics.json."""
    shutil.rmtree(out, ignore_errors=True)
    timing = timed(*SORTAL, "train", data, "--out", out, *flags)
    return timing, json.loads((out / "metrics.json").read_text())


def build_graphs():
    from sortal.core.features.dinov2 import dinov2
    from sortal.core.methods.probe import USUAL_SIZE

    dinov2(USUAL_SIZE)


def interval(estimate):
    return "{:.1f}% ({:.1f}–{:.1f})".format(*(100 * estimate[k] for k in ("value", "low", "high")))


def print_table(header, rows):
    """Markdown, a row at a time, so that a long run shows its progress."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def run_parts(about, *parts):
    """A benchmark whose parts each take the data and a scratch folder, and yield (what, result)."""
    by_name, parser = {part.__name__: part for part in parts}, parser_for(about)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(by_name)}; all by default")
    given = parser.parse_args()
    logging.getLogger("sortal").setLevel(logging.ERROR)
    with scratch() as folder:
        rows = (row for name in given.parts or by_name for row in by_name[name](given.data, folder))
        print_table(["what", "result"], rows)
