"""Simulated strokes on 1% of five pictures of `crops`, against full masks."""

import base64
import io
import shutil
import time

import numpy as np
from PIL import Image
from scipy import ndimage
from starlette.testclient import TestClient

import sortal
from benchmarks.measuring import run_parts
from sortal.domains.labelling.paint_page import create_app
from sortal.domains.labelling.painting import open_painting
from sortal.web.guards import Limits

CLASSES = ("soil", "carrot", "weed")
DRAWS, PICTURES, SHARE = 2, 5, 0.01
RADIUS, STEP, STEPS = 4, 4, 15
"""In pixels: a stroke is at most 9 wide and 60 long."""
STROKES_A_LOOK = 6


def truth_of(picture):
    """Masks are black for soil, green for carrots and red for weeds."""
    mask = np.asarray(
        Image.open(picture.parents[1] / "masks" / f"{picture.stem}.png").convert("RGB")
    )
    return np.select([mask[..., 0] > 127, mask[..., 1] > 127], [2, 1]).astype(np.uint8)


def stroke_in(depth, starts, random):
    """A wavering line from one of `starts`, with a brush that stays inside the class."""
    point = np.array(np.unravel_index(random.choice(np.flatnonzero(starts)), starts.shape))
    reach = int(min(RADIUS, depth[tuple(point)] - 1))
    points, heading = [point], random.uniform(0, 2 * np.pi)
    for _ in range(STEPS):
        for turn in random.normal(0, 0.2) + np.array([0, 0.5, -0.5, 1, -1]):
            step = STEP * np.array([np.sin(heading + turn), np.cos(heading + turn)])
            ahead = (points[-1] + step.round().astype(int)).clip(0, np.subtract(depth.shape, 1))
            if depth[tuple(ahead)] > reach:
                points.append(ahead)
                heading += turn
                break
    return {"radius": reach + 0.5, "points": (np.array(points)[:, ::-1] + 0.5).tolist()}


class Painter:
    """Stands in for a person, through the page's own requests."""

    def __init__(self, folder, random):
        self.folder, self.random, self.waits, self.strokes = folder, random, [], 0
        self.client = TestClient(create_app(open_painting(folder), Limits()), "http://localhost")
        for name in CLASSES:
            self.post("/class", name=name)

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def map(self, name, shape):
        if found := self.post("/map", picture=name)["map"]:
            image = Image.open(io.BytesIO(base64.b64decode(found.partition(",")[2])))
            return np.asarray(image.resize(shape[::-1], Image.Resampling.NEAREST))

    def paint(self, picture, corrects):
        """Each class in turn: anywhere in it, or with `corrects` where the map is wrong."""
        truth, name = truth_of(picture), picture.name
        depths = {v: ndimage.distance_transform_edt(truth == v) for v in np.unique(truth).tolist()}
        # Nobody aims at a border's last pixel.
        insides = {value: depth >= 2 for value, depth in depths.items() if depth.max() >= 2}
        seen, painted = self.map(name, truth.shape), np.zeros(truth.shape, bool)
        for number in range(1000):
            value = list(insides)[number % len(insides)]
            wrong = insides[value] & ~painted & (seen != value)
            starts = wrong if corrects and wrong.any() else insides[value]
            stroke = stroke_in(depths[value], starts, self.random)
            started = time.perf_counter(), time.process_time()
            self.post("/stroke", picture=name, id=str(number), value=value, **stroke)
            if number % STROKES_A_LOOK == STROKES_A_LOOK - 1:
                seen = self.map(name, truth.shape)
                self.waits.append(np.subtract((time.perf_counter(), time.process_time()), started))
            with Image.open(self.folder / "sortal-masks" / f"{picture.stem}.png") as mask:
                painted = np.asarray(mask) != 255
            if painted.mean() > SHARE:
                self.post("/undo", picture=name, id=str(number), state="undone")
                return
            self.strokes += 1


def mean_iou(pictures, map_of):
    table = sum(
        np.bincount(3 * truth_of(one).ravel() + map_of(one).ravel(), minlength=9).reshape(3, 3)
        for one in pictures
    )
    return np.mean(table.diagonal() / (table.sum(0) + table.sum(1) - table.diagonal()))


def trained_iou(data, out, scored, **options):
    model = sortal.train(data, out=out, **options).model

    def map_of(picture):
        found = model.predict(picture)[0].map
        return np.array([CLASSES.index(name) for name in found.classes])[np.asarray(found)]

    return mean_iou(scored, map_of)


def full_masks_iou(pictures, folder, scored):
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for one in pictures:
        shutil.copy(one, folder / "images")
        Image.fromarray(truth_of(one)).save(folder / "masks" / f"{one.stem}.png")
    legend = {name: value for value, name in enumerate(CLASSES)}
    return trained_iou(folder, folder.with_name(f"{folder.name}-run"), scored, legend=legend)


def painted(pictures, folder, scored, corrects, draw):
    """The painter, and the IoU of the page's own map. Pictures to score get no stroke."""
    folder.mkdir()
    for one in (*pictures, *scored):
        shutil.copy(one, folder)
    painter = Painter(folder, np.random.default_rng(draw))
    for one in pictures:
        painter.paint(one, corrects)
    while painter.post("/map", picture=pictures[0].name)["is_rough"]:
        pass
    iou = mean_iou(scored, lambda one: painter.map(one.name, Image.open(one).size[::-1]))
    for one in scored:
        (folder / one.name).unlink()
    return painter, iou


def parts_of(data):
    return (sorted(data.glob(f"crops/{part}/images/*")) for part in ("train", "test"))


def one_draw(data, folder, draw, corrects):
    pool, test = parts_of(data)
    five = np.random.default_rng(draw).permutation(pool)[:PICTURES]
    own = folder / f"{draw}-{corrects}"
    if corrects:
        full = full_masks_iou(five, folder / f"{draw}-full", test)
        yield f"draw {draw}: full masks of the five", f"{full:.3f}"
    painter, live = painted(five, own, test, corrects, draw)
    how = "where the map is wrong" if corrects else "at random"
    trained = trained_iou(own, folder / "run", test)
    yield f"{painter.strokes} strokes {how}", f"`train` {trained:.3f}; the page's map {live:.3f}"
    for clock, times in zip(("seconds", "CPU seconds"), np.transpose(painter.waits), strict=True):
        result = f"median {np.median(times):.2f}, at most {times.max():.2f}"
        yield f"from a stroke to its map, {clock} ({len(times)} times)", result


def correcting(data, folder):
    for draw in range(DRAWS):
        yield from one_draw(data, folder, draw, corrects=True)


def blind(data, folder):
    """A painter who never looks at the map."""
    yield from one_draw(data, folder, 0, corrects=False)


def all_masks(data, folder):
    pool, test = parts_of(data)
    yield f"full masks of all {len(pool)}", f"{full_masks_iou(pool, folder / 'all', test):.3f}"


if __name__ == "__main__":
    run_parts(__doc__, correcting, all_masks, blind)
