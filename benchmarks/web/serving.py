"""Heat maps, the server under load on loopback, bulk prediction and the mobile-size model."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageDraw

import sortal
from benchmarks.measuring import SORTAL, run_parts, seconds_of, timed

CLIENTS, PATCH = 32, 44


def with_patch(path, shape, random):
    picture = Image.open(path).convert("RGB")
    corner = random.integers(np.subtract(picture.size, PATCH))
    getattr(ImageDraw.Draw(picture), shape)((*corner, *(corner + PATCH)), "white", "black", 4)
    return picture, corner


def heat_maps(data, folder):
    random, shapes = np.random.default_rng(0), ("ellipse", "rectangle")
    photos = random.permutation(sorted((data / "weeds/train").glob("*/*")))[:300]
    made = [with_patch(path, shapes[index % 2], random) for index, path in enumerate(photos)]
    pictures = [picture for picture, _ in made]
    model = sortal.train(pictures[:200], shapes * 100, out=folder / "patches").model
    hits = []
    for found, (picture, corner) in zip(model.explain(pictures[200:]), made[200:], strict=True):
        cell = np.add(np.unravel_index(found.heat.argmax(), found.heat.shape), 0.5)[::-1]
        hits.append(
            (abs(cell / found.heat.shape * picture.size - corner - PATCH / 2) <= PATCH / 2).all()
        )
    yield "heat map's peak in the planted patch", f"{np.mean(hits):.0%}"
    cost = seconds_of(model.explain, pictures[200:]) / seconds_of(model.predict, pictures[200:])
    yield "an explanation's cost in predictions", f"{cost:.2f}"


@contextmanager
def serving(*command):
    """Starts the command with a free loopback port as its last argument."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*map(str, command), str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not any(
                c.status == "LISTEN" for c in psutil.Process(process.pid).net_connections()
            ):
                time.sleep(0.2)
            yield port, psutil.Process(process.pid)
        finally:
            process.terminate()


def load(port, uploads, seconds):
    """Each upload is (content, the confidence expected or None). Counts outcomes, and the rate."""
    started = time.perf_counter()

    def client(number):
        connection, outcomes = http.client.HTTPConnection("127.0.0.1", port), Counter()
        for turn in range(number * 97, 10**6):
            if time.perf_counter() - started > seconds:
                break
            content, expected = uploads[turn % len(uploads)]
            head = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="a.jpg"\r\n\r\n'
            kind = {"Content-Type": "multipart/form-data; boundary=cut"}
            connection.request("POST", "/predict", head + content + b"\r\n--cut--\r\n", kind)
            reply = connection.getresponse()
            answer = json.load(reply)["predictions"][0]
            outcomes[reply.status if answer.get("confidence") == expected else "wrong"] += 1
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        outcomes = sum(pool.map(client, range(CLIENTS)), Counter())
    return outcomes, outcomes.total() / (time.perf_counter() - started)


def server(data, folder):
    model = sortal.train(data / "weeds", out=folder / "weeds").model
    photos = sorted((data / "weeds/test").glob("*/*"))
    good = [
        (path.read_bytes(), one.confidence)
        for path, one in zip(photos, model.predict(photos), strict=True)
    ]
    bulk = len(photos) / seconds_of(model.predict, photos)
    with serving(sys.executable, Path(__file__).with_name("plain_server.py")) as (port, _):
        plain = load(port, [(content, None) for content, _ in good], 10)[1]
    with serving(*SORTAL, "serve", model.path, "--port") as (port, process):
        rate = load(port, good, 10)[1]
        yield (
            "requests a second",
            f"{rate:.0f}: {rate / plain:.1f}x the plain endpoint's {plain:.0f}, "
            f"{rate / bulk:.0%} of bulk predict's {bulk:.0f}",
        )
        mixed = [
            (one[0][:2000], None) if index % 10 == 0 else one for index, one in enumerate(good)
        ]
        outcomes, memory = Counter(), []
        for _ in range(4):
            outcomes += load(port, mixed, 30)[0]
            memory.append(f"{process.memory_info().rss / 2**20:.0f}")
        yield (
            f"{CLIENTS} clients for two minutes, a tenth of files bad",
            f"{dict(outcomes)}; MB every 30 s: {', '.join(memory)}",
        )


def bulk(data, folder):
    """With the smallest model, as this is about memory and resuming."""
    digits = np.load(data / "mnist.npz")
    run = sortal.train(
        digits["x_test"][:500], digits["y_test"][:500], out=folder / "tiny", settings={"size": 28}
    )
    for number, pixels in enumerate(digits["x_train"][:1000]):
        Image.fromarray(pixels).save(folder / f"{number}.png")
    for number in range(100_000):
        target = folder / f"many/{number // 10_000}/{number}.png"
        target.parent.mkdir(parents=True, exist_ok=True)
        os.link(folder / f"{number % 1000}.png", target)
    command = [*SORTAL, "predict", run.folder, "--out", folder / "answers.csv"]
    timing = timed(*command, folder / "many/0")
    yield "predict on 10,000 files", f"{timing.seconds:.0f} s, {timing.megabytes:.0f} MB"
    with subprocess.Popen([*command, folder / "many"], stderr=subprocess.DEVNULL) as process:
        time.sleep(3 * timing.seconds)
        process.kill()
    done = (folder / "answers.csv.partial").read_text().count("\n") - 1
    timing = timed(*command, folder / "many")
    paths = [
        line.partition(",")[0] for line in (folder / "answers.csv").read_text().splitlines()[1:]
    ]
    yield (
        f"on 100,000, resumed after a kill at {done:,}",
        f"{timing.seconds:.0f} s, {timing.megabytes:.0f} MB; {len(paths):,} rows, "
        f"{len(set(paths)):,} distinct",
    )


def mobile(data, folder):
    for settings in ({"size": 224}, {}, {"backbone": "mobile"}):
        runs = [
            sortal.train(data / name, out=folder / name, settings=settings)
            for name in ("seedlings", "cartoons")
        ]
        timing = sortal.bench(runs[0].folder, data / "weeds/test/Maize")
        scores = ", ".join(
            f"{run.folder.name} {run.metrics['accuracy']['value']:.1%}" for run in runs
        )
        yield (
            runs[0].metrics["backbone"],
            f"{timing.per_second:.0f} a second, {timing.megabytes:.0f} MB; {scores}",
        )


if __name__ == "__main__":
    run_parts(__doc__, heat_maps, server, bulk, mobile)
