"""Time and peak memory of the commands, on an input and on one ten times as large.

Python's time leaves out start-up, and the server's is that of one client sending one request.
"""

import shutil
import zipfile

import httpx
import numpy as np
from PIL import Image

import sortal
from benchmarks.measuring import (
    SORTAL,
    forget_features,
    parser_for,
    print_table,
    scratch,
    seconds_of,
    timed,
)
from benchmarks.web.serving import serving

SERVED = ("predict", "explain", "forensics")


def tiny_pictures(data, folder, times):
    with zipfile.ZipFile(data / "cifar10.zip") as archive:
        names = [name for name in archive.namelist() if "train/" in name and name[-1] != "/"]
        archive.extractall(folder, names[:: len(names) // (200 * times)])
    return next(folder.rglob("train"))


def large_photos(data, folder, times):
    pixels = np.asarray(Image.open(next((data / "camera").glob("*.jpg"))))
    for number in range(4 * times):
        (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
        blocks = np.random.default_rng(number).permutation(np.split(pixels, 20, axis=1))
        Image.fromarray(np.hstack(blocks)).save(folder / f"{number % 2}/{number}.jpg", quality=92)
    return folder


def many_classes(data, folder, times):
    random = np.random.default_rng(0)
    for label in range(100 * times):
        (folder / str(label)).mkdir(parents=True)
        pattern = random.integers(60, 196, (7, 7, 3))
        for number in range(3):
            pixels = (pattern + random.integers(-60, 60, pattern.shape)).astype(np.uint8)
            Image.fromarray(pixels).resize((14, 14)).save(folder / f"{label}/{number}.png")
    return folder


def long_signals(data, folder, times):
    random = np.random.default_rng(0)
    for number in range(40):
        (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
        wave = np.sin(np.arange(10_000 * times) * (0.1 + number % 2 * 0.05))
        np.savetxt(folder / f"{number % 2}/{number}.csv", random.normal(wave), "%.3f")
    return folder


def one_photo(data, folder, times):
    folder.mkdir(parents=True)
    photo = Image.open(next((data / "camera").glob("*.jpg")))
    width, height = (round(side * (times / 10) ** 0.5) for side in photo.size)
    photo.crop((0, 0, width, height)).save(folder / "photo.jpg", quality=92)
    return folder


CASES = {
    "200 pictures of 32 px": (tiny_pictures, "train audit evaluate predict"),
    "4 photos of 12 megapixels": (large_photos, "train predict explain forge"),
    "100 classes of 3 pictures": (many_classes, "train compare tune predict"),
    "40 signals of 10,000 steps": (long_signals, "train predict explain"),
    "a photo of 1.2 megapixels": (one_photo, "forensics"),
}


def by_command(command, inputs, folder):
    run, out = folder / "run", folder / command
    arguments = {
        "train": [inputs, "--out", run],
        "predict": [run, inputs],
        "evaluate": [run, inputs, "--out", out],
        "explain": [run, inputs, "--out", out],
        "compare": [inputs, "--methods", "probe,probe:penalty=1", "--out", out],
        "tune": [inputs, "--trials", 3, "--out", out],
        "forge": [inputs, "--pairs", 20 * len([*inputs.rglob("*.jpg")]), "--out", out],
    }.get(command, [inputs, "--out", out])
    timing = timed(*SORTAL, command, *arguments)
    return f"{timing.seconds:.1f} s, {timing.megabytes:.0f} MB"


def by_python_and_server(command, inputs, folder):
    if command not in SERVED:
        return "–", "–"
    model = [] if command == "forensics" else [folder / "run"]
    work = getattr(sortal.load(*model), command) if model else sortal.forensics
    files = [("file", (path.name, path.read_bytes())) for path in sorted(inputs.rglob("*.*"))]
    with serving(*SORTAL, "serve", *model, "--max-megabytes", 500, "--port") as (port, _):

        def send():
            for start in range(0, len(files), 1000):
                address = f"http://127.0.0.1:{port}/{command}"
                httpx.post(
                    address, files=files[start : start + 1000], timeout=600
                ).raise_for_status()

        return f"{seconds_of(work, inputs):.1f} s", f"{seconds_of(send):.1f} s"


def rows(given, folder):
    for title, (make, commands) in CASES.items():
        if given.cases and make.__name__ not in given.cases:
            continue
        cells = {command: [] for command in commands.split()}
        for times in (1, 10):
            forget_features()
            inputs = make(given.data, folder / "work" / "inputs", times)
            for command, own in cells.items():
                own.append(by_command(command, inputs, folder / "work"))
                own.append(" / ".join(by_python_and_server(command, inputs, folder / "work")))
            shutil.rmtree(folder / "work")
        yield from ((title, f"`{command}`", *own) for command, own in cells.items())


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("cases", nargs="*", help="such as long_signals; all by default")
    header = "input, command, as a command, Python / server, ten times: command, Python / server"
    with scratch() as folder:
        print_table(header.split(", "), rows(parser.parse_args(), folder))
