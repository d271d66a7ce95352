import numpy as np
import pytest

import sortal
from sortal.core.features.kernel_transform import kernel_graph
from sortal.core.model.runtime import open_session


def with_events(event, seed, size=40, steps=24_000):
    random = np.random.default_rng(seed)
    signals = 50 + random.normal(size=(size, steps))
    for signal in signals[::2]:
        at = random.integers(steps - 50)
        if event == "drop-out":
            signal[at : at + 50] = signal[at]
        else:
            signal[at : at + 2] -= 12
    if event == "dip in a swell":
        signals += 30 * np.sin(np.arange(steps) / random.uniform(200, 400, (size, 1)))
    return signals, ["fault", "ok"] * (size // 2)


@pytest.mark.slow
@pytest.mark.parametrize("event", ["dip", "dip in a swell", "drop-out"])
def test_a_brief_event_in_a_long_signal_is_learnt(event, tmp_path):
    run = sortal.train(*with_events(event, 0), out=tmp_path)
    signals, labels = with_events(event, 1)
    assert np.mean(np.array(run.predict(signals).labels) == labels) >= 0.9


def test_every_step_counts_at_any_length():
    random = np.random.default_rng(0)
    graph, (peaks, _) = kernel_graph(list(random.normal(size=(3, 2, 30_001))), 84, seed=0)
    session = open_session(graph)
    for steps in (5, 30_001):
        for at in {*range(steps)[:12], *range(steps)[-12:]}:
            pair = random.normal(size=(1, 2, steps)).astype("f").repeat(2, axis=0)
            pair[1, 1, at] = 15
            plain, spiked = session.run(None, {"signal": pair})[0][:, :peaks]
            assert (spiked - plain).max() > 0.7
