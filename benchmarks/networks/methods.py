"""The papers' methods at their settings; and time to accuracy beside a plain PyTorch script."""

import json
import sys
from pathlib import Path

from benchmarks.measuring import (
    forget_features,
    interval,
    parser_for,
    print_table,
    scratch,
    timed,
    train,
)

BACKBONES = ["vgg16.tv_in1k", "efficientnet_b0.ra_in1k"]
HYBRID = ["--set", f"backbones={','.join(BACKBONES)}"]
EARS = ["--pattern", r"(?P<label>\d+)_", "--folds", "3", "--split", "random"]
AT_PAPERS_SETTINGS = [
    ("bayar-resnet", "mediaeval/labels.csv", []),
    ("bayar-efficientnet", "mediaeval/labels.csv", []),
    ("ela-efficientnet", "mediaeval/labels.csv", []),
    ("hybrid", "cartoons", HYBRID),
    ("alexnet", "cartoons", []),
    ("dropout-cnn", "weeds", []),
    ("pooling-cnn", "mnist.npz", []),
    ("pooling-cnn", "heartbeats", []),
    ("del", "ears", EARS),
]
RACES = [
    ("dropout-cnn", "weeds", [], 20),
    ("finetune", "seedlings", [], 6),
    ("hybrid", "cartoons", HYBRID, 2),
]


def papers(given, out):
    for method, data, flags in AT_PAPERS_SETTINGS:
        if not given.methods or method in given.methods:
            timing, metrics = train(given.data / data, out, "--method", method, *flags)
            baseline = f"{metrics['majority_baseline']:.1%}"
            yield method, data, interval(metrics["accuracy"]), baseline, f"{timing.seconds:.0f} s"


def races(given, out):
    """Both run their recipe. The script is also timed to its first epoch at Sortal's accuracy."""
    for method, data, flags, epochs in RACES:
        if given.methods and method not in given.methods:
            continue
        if method == "hybrid":  # Graphs are built once per machine, as weights are downloaded.
            timed(sys.executable, "-c", BUILD_GRAPHS, *BACKBONES)
        forget_features()
        timing, metrics = train(given.data / data, out, "--method", method, *flags)
        ours = metrics["accuracy"]["value"]
        script = Path(__file__).with_name("plain_torch.py")
        output = timed(sys.executable, script, method, given.data / data, epochs, *BACKBONES).output
        history = list(map(json.loads, output.splitlines()))
        reached = next((one for one in history if one["accuracy"] >= ours - 1e-6), None)
        cells = [f"{ours:.1%} in {timing.seconds:.0f} s"]
        for one in (history[-1], reached):
            if one is None:
                cells.append("never")
            else:
                epoch, seconds = history.index(one) + 1, one["seconds"]
                result = f"{one['accuracy']:.1%} in {seconds:.0f} s"
                cells.append(f"epoch {epoch}: {result} ({seconds / timing.seconds:.1f}x)")
        yield method, data, *cells


BUILD_GRAPHS = """
import sys
from sortal.core.methods.backbones import Workspace, timm_extractor
for name in sys.argv[1:]:
    timm_extractor(name, None, Workspace())
"""

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("table", choices=["papers", "races"])
    parser.add_argument("methods", nargs="*", help="by default, all")
    given = parser.parse_args()
    with scratch() as folder:
        if given.table == "papers":
            print_table(
                ["method", "data", "accuracy", "baseline", "time"], papers(given, folder / "run")
            )
        else:
            header = "method, data, Sortal, script at its end, script at Sortal's accuracy"
            print_table(header.split(", "), races(given, folder / "run"))
