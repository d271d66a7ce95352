"""Sound: accuracy on real clips and on synthetic words, and the cost of labelling an hour.

`sounds` is ESC-10 as a folder per class. `words` needs espeak-ng, whose voices only stand in for
people: they are far more regular.
"""

import csv
import io
import resource
import subprocess

import numpy as np
import soundfile
from scipy.signal import lfilter, resample_poly

import sortal
from benchmarks.measuring import SORTAL, interval, run_parts, timed, train

SOURCES = ("--pattern", r"^\d-(?P<group>\d+)-")
VOICES = "en-us+m3 en-gb-scotland+f2 en-029+m7 en-gb-x-rp+f4 en-gb-x-gbcwmd+klatt en-us+croak"
DIGITS = "zero one two three four five six seven eight nine"


def _busy_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _accuracy(data, out, *flags):
    before = _busy_seconds()
    timing, metrics = train(data, out, *flags)
    cost = f"{_busy_seconds() - before:.0f} s of processor, {timing.megabytes:.0f} MB"
    return f"{interval(metrics['accuracy'])}; {cost}"


def _an_hour(clips, model, path):
    """The clips end to end, over and over, as one file."""
    sounds = [soundfile.read(clip, dtype="float32", always_2d=True) for clip in clips]
    with soundfile.SoundFile(path, "w", sounds[0][1], 1) as file:
        while file.frames < 3600 * file.samplerate:
            for samples, _ in sounds:
                file.write(samples.mean(axis=1))
        seconds = file.frames / file.samplerate
    before = _busy_seconds()
    timing = timed(*SORTAL, "predict", model, path)
    speed = seconds / ((_busy_seconds() - before) / 2)
    return f"{speed:.0f} times real time (processor seconds over two), {timing.megabytes:.0f} MB"


def sounds(data, folder):
    clips, run = data / "sounds", folder / "sounds"
    yield "sounds, sources grouped", _accuracy(clips, run, *SOURCES)
    later = [one for one in _rows(run) if one["path"].split("/")[1][0] in "45"]
    right = np.mean([one["label"] == one["path"].split("/")[0] for one in later])
    yield "the same run's clips of folds 4 and 5", f"{right:.1%} of {len(later)}"
    some = sorted(clips.glob("*/*.ogg"))[::10]
    yield "an hour at 44.1 kHz, as FLAC", _an_hour(some, run, folder / "hour.flac")
    model, samples = (
        sortal.load(run),
        [soundfile.read(one, always_2d=True)[0][:, 0] for one in some],
    )
    usual = model.predict(samples).labels
    for decibels in (-30, 12):
        changed = model.predict([one * 10 ** (decibels / 20) for one in samples]).labels
        yield f"answers that {decibels:+} dB changes", f"{np.sum(np.array(usual) != changed)} of 40"


def others(data, folder):
    plain = ("--method", "spectrogram", "--set", "pretrained=false")
    for name, flags in (("without weights", plain), ("kernels alone", ("--method", "kernels"))):
        yield f"sounds, {name}", _accuracy(data / "sounds", folder / "other", *SOURCES, *flags)


def words(data, folder):
    """Each voice has its own microphone and noise, and each take its speed, pitch and gain."""
    random, root, run = np.random.default_rng(0), folder / "words", folder / "words-run"
    for speaker, voice in enumerate(VOICES.split()):
        microphone = np.r_[1, (random.normal(size=12) * 0.35 * 0.7 ** np.arange(12))[1:]]
        noise = 10 ** (-random.uniform(15, 40) / 20)
        for word in DIGITS.split():
            (root / word).mkdir(parents=True, exist_ok=True)
            for take in range(5):
                manner = ["-s", str(random.integers(120, 220)), "-p", str(random.integers(30, 70))]
                command = ["espeak-ng", "-v", voice, *manner, "-z", "--stdout", word]
                said = soundfile.read(io.BytesIO(subprocess.check_output(command)))[0]
                said = lfilter(microphone, 1, resample_poly(said, 160, 441))
                said = np.pad(said, random.integers(0, 1500, 2))
                said += random.normal(size=len(said)) * said.std() * noise
                said *= random.uniform(0.05, 0.9) / abs(said).max()
                soundfile.write(root / word / f"s{speaker}_{take}.wav", said, 8000)
    yield "synthetic words, unseen voices", _accuracy(root, run, "--pattern", r"(?P<group>s\d)_")
    yield "an hour of them", _an_hour(sorted(root.glob("*/*"))[::10], run, folder / "words.wav")


def _rows(run):
    with (run / "predictions.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


if __name__ == "__main__":
    run_parts(__doc__, sounds, words, others)
