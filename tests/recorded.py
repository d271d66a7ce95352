"""Made-up recordings, in which a slow and a fast wave take turns."""

import numpy as np

FEW = {"features": 168}
HERTZ = {"slow": 2, "fast": 7}


def recording(seed=0, rate=50, seconds=120, turn=10):
    """Times, three channels (steps, 3), and each step's label."""
    random = np.random.default_rng(seed)
    times = np.arange(round(seconds * rate)) / rate
    labels = np.array(list(HERTZ))[(times // turn).astype(int) % 2]
    phase = 2 * np.pi * np.vectorize(HERTZ.get)(labels) * times
    waves = np.sin(phase[:, None] + random.uniform(0, 6, 3))
    return times, (waves + random.normal(0, 0.2, waves.shape)).round(3), labels


def write(path, columns, top="", delimiter=","):
    """`columns` is a dict, which gives a header, or a list."""
    is_named = isinstance(columns, dict)
    rows = zip(*(columns.values() if is_named else columns), strict=True)
    lines = [delimiter.join(map(str, row)) for row in [*[columns][:is_named], *rows]]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(top + "\n".join(lines) + "\n", encoding="utf-8")
    return path


def write_log(path, seed=0, *, labelled=True, **how):
    times, values, labels = recording(seed, **how)
    columns = {"time": times.round(4), **dict(zip("xyz", values.T, strict=True))}
    return write(path, columns | ({"label": labels} if labelled else {}))
