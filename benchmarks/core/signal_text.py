"""Reading 50 MB of signals from CSV, and refusing a signal that is past the limit.

To compare with another version, name the folder that holds its `sortal` in SORTAL_BEFORE.
Times are processor seconds, and for reading the least of three tries.
"""

import os
import sys

import numpy as np

import sortal
from benchmarks.measuring import run_parts, timed

_READ = """
import sys, time
sys.path[:0] = sys.argv[2:]
try:
    from sortal.data.read import DataOptions, read_dataset
except ImportError:
    from sortal.core.data.read import DataOptions, read_dataset
started = time.process_time()
dataset = read_dataset(sys.argv[1], DataOptions())
print(time.process_time() - started, sum(one.source.samples.size for one in dataset.examples))
"""
_REFUSE = """
import resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
import sortal
error = sortal.load(sys.argv[1]).predict(sys.argv[2])[0].error
print(time.process_time(), error)
"""


def reading(what, path):
    def best(tries, *source):
        runs = [timed(sys.executable, "-c", _READ, path, *source) for _ in range(tries)]
        seconds, values = min(tuple(map(float, run.output.split())) for run in runs)
        return seconds, values, f"{seconds:.2f} s, {max(run.megabytes for run in runs):,.0f} MB"

    seconds, values, result = best(3)
    if before := os.environ.get("SORTAL_BEFORE"):
        slow, same, earlier = best(3 if path.is_file() else 1, before)
        assert same == values
        result += f"; before {earlier}; {slow / seconds:.1f}x"
    return f"{what}, {values:,.0f} values", result


def rows(data, folder):
    values = np.c_[np.random.default_rng(0).normal(size=(26_000, 256)), np.arange(26_000) % 3]
    np.savetxt(folder / "rows.csv", values, ["%.4f"] * 256 + ["%d"], ",")
    yield reading("a signal per row", folder / "rows.csv")


def long(data, folder):
    random = np.random.default_rng(0)
    for label, steps in (("a", 7_700_000), ("b", 100)):
        (folder / "long" / label).mkdir(parents=True)
        text = "\n".join(map("{:.3f}".format, random.normal(size=steps).tolist()))
        (folder / "long" / label / "1.csv").write_text(f"v\n{text}\n")
    yield reading("one long signal", folder / "long")


def limit(data, folder):
    signals = np.random.default_rng(0).normal(size=(12, 60))
    run = sortal.train(signals, [0, 1] * 6, out=folder / "run", settings={"features": 84})
    for what, mark, millions in (("column", "\n", 21), ("row", ",", 21), ("column", "\n", 300)):
        with (folder / "over.csv").open("w") as file:
            file.writelines(f"12{mark}-3{mark}" * 500_000 for _ in range(millions))
        refusal = timed(sys.executable, "-c", _REFUSE, run.folder, folder / "over.csv")
        seconds, cause = refusal.output.split(" ", 1)
        result = f"{float(seconds):.2f} s with start-up, {refusal.megabytes:.0f} MB: {cause}"
        yield (
            f"{millions} million values in a {what}, under a 1 GB cap",
            result.replace(f"{folder}/", ""),
        )


if __name__ == "__main__":
    run_parts(__doc__, rows, long, limit)
