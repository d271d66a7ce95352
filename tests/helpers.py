"""Made-up data for the tests."""

import csv
import io
import itertools
import sys
import zlib

import numpy as np
from PIL import Image

SORTAL = [sys.executable, "-m", "sortal"]
SMALL = {"size": 56}
TINTS = [(200, 40, 40), (40, 200, 40), (40, 40, 200), (200, 200, 40), (200, 40, 200)]


def texture(seed, size=(96, 96), tint=(128, 128, 128), cells=16):
    """A blotchy picture that no other seed gives."""
    blotches = np.random.default_rng(seed).normal(0, 35, (cells, cells, 1))
    small = Image.fromarray((blotches + tint).clip(0, 255).astype(np.uint8))
    return small.resize(size, Image.Resampling.BICUBIC)


def make_folders(root, sizes, suffix=".png"):
    """`sizes` maps folders to counts. A folder's last name decides its tint."""
    tints = {}
    for folder, count in sizes.items():
        tint = tints.setdefault(folder.rpartition("/")[2].lower(), TINTS[len(tints) % len(TINTS)])
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            seed = zlib.crc32(f"{folder}{number}".encode())
            texture(seed, tint=tint).save(root / folder / f"{number}{suffix}")
    return root


def touch_all(root, *names):
    """Empty files, for tests that read a layout and no picture."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def encoded(image, kind="PNG", **options):
    saved = io.BytesIO()
    image.save(saved, kind, **options)
    return saved.getvalue()


def png_chunks(*chunks):
    """A PNG from (name, content) pairs, for files that Pillow cannot write."""
    parts = (
        (len(body).to_bytes(4), name, body, zlib.crc32(name + body).to_bytes(4))
        for name, body in (*chunks, (b"IEND", b""))
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(itertools.chain(*parts))


def csv_rows(source):
    text = source if isinstance(source, str) else source.read_text(encoding="utf-8")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def findings(run, check):
    return [finding for finding in run.findings if finding.check == check]


def waves(count, steps):
    """Noisy sines: slow ones labelled 0, fast ones 1."""
    random, labels = np.random.default_rng(0), np.arange(count) % 2
    phases = np.outer(0.3 + 0.6 * labels, np.arange(steps)) + random.uniform(0, 6, (count, 1))
    return np.sin(phases) + random.normal(0, 0.1, (count, steps)), labels
