"""Feature extraction as a share of this processor's int8 matrix peak, both on all cores."""

import numpy as np

from benchmarks.measuring import run_parts, seconds_of
from sortal.core.features.dinov2 import DEPTH, PATCH, SMALL, dinov2
from sortal.core.methods.probe import USUAL_SIZE
from sortal.core.model.graph import Graph
from sortal.core.model.runtime import open_session
from sortal.core.workers import parallel_map


def calls_a_second(work, feeds, calls):
    return calls / min(seconds_of(list, parallel_map(work, [feeds] * calls)) for _ in range(3))


def matrix_rate(rows, inner, columns):
    graph = Graph()
    left = graph.input("left", np.uint8, [rows, inner])
    graph("MatMulInteger", left, np.ones((inner, columns), np.int8), name="sums")
    session = open_session(graph.finish({"sums": [rows, columns]}, dtype=np.int32))
    feeds = {"left": np.ones((rows, inner), np.uint8)}
    return 2 * rows * inner * columns * calls_a_second(lambda f: session.run(None, f), feeds, 100)


def share(data, folder):
    peak = max(matrix_rate(*shape) for shape in ((256, 1024, 1024), (1024, 1024, 1024)))
    tokens, width = 1 + (USUAL_SIZE // PATCH) ** 2, SMALL.width
    operations = 2 * DEPTH * tokens * (12 * width**2 + 2 * tokens * width)
    picture = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    rate = calls_a_second(dinov2(USUAL_SIZE), {"picture": picture}, 60)
    yield "int8 peak", f"{peak / 1e9:.0f} billion operations a second"
    yield "extraction", f"{rate:.0f} pictures a second, {rate * operations / peak:.0%} of the peak"


if __name__ == "__main__":
    run_parts(__doc__, share)
