"""Small made-up sounds."""

import numpy as np
import soundfile

RATE = 8000


def call(kind, seed, seconds=0.5, rate=RATE):
    """A whistle that rises or falls, at a pitch of its own, in noise."""
    random, time = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    sweep = {"rising": 1, "falling": -1}[kind] * (time % 0.5 - 0.25)
    pitch = random.uniform(1200, 2000) + random.uniform(1500, 3000) * sweep
    whistle = np.sin(2 * np.pi * np.cumsum(pitch) / rate)
    return (0.2 * whistle + random.normal(0, 0.02, len(time))).astype(np.float32)


def save(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def make_calls(root, each=12, first_seed=0):
    for place, kind in enumerate(("rising", "falling")):
        for seed in range(first_seed + place * each, first_seed + (place + 1) * each):
            save(root / kind / f"{seed}.wav", call(kind, seed))
    return root
