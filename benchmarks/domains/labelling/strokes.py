"""Simulated strokes on 1% of five pictures of `crops`, against full masks."""

import base64
import io
import json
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
PICTURES, SHARE = 5, 0.01
RADIUS, STEP, STEPS = 4, 4, 15
"""In pixels: a stroke is at most 9 wide and 60 long."""
STROKES_A_LOOK = 6


def truth_of(picture):
    """Masks are black for soil, green for carrots and red for weeds."""
    mask = np.asarray(
        Image.open(picture.parents[1] / "masks" / f"{picture.stem}.png").convert("RGB")
    )
    return np.select([mask[..., 0] > 127, mask[..., 1] > 127], [2, 1]).astype(np.uint8)


def name_of(picture):
    return f"{picture.parents[1].name}/{picture.name}"


def mask_of(folder, picture):
    return (folder / "sortal-masks" / name_of(picture)).with_suffix(".png")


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

    def __init__(self, folder):
        self.folder, self.waits, self.strokes = folder, [], 0
        self.client = TestClient(create_app(open_painting(folder), Limits()), "http://localhost")
        for name in CLASSES:
            self.post("/class", name=name)

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def map(self, picture):
        if found := self.post("/map", picture=name_of(picture))["map"]:
            image = Image.open(io.BytesIO(base64.b64decode(found.partition(",")[2])))
            return np.asarray(image.resize(Image.open(picture).size, Image.Resampling.NEAREST))

    def paint(self, picture, corrects, random):
        """Each class in turn: anywhere in it, or with `corrects` where the map is wrong."""
        truth, name = truth_of(picture), name_of(picture)
        depths = {v: ndimage.distance_transform_edt(truth == v) for v in np.unique(truth).tolist()}
        # Nobody aims at a border's last pixel.
        insides = {value: depth >= 2 for value, depth in depths.items() if depth.max() >= 2}
        seen, painted = self.map(picture), np.zeros(truth.shape, bool)
        for number in range(1000):
            value = list(insides)[number % len(insides)]
            wrong = insides[value] & ~painted & (seen != value)
            starts = wrong if corrects and wrong.any() else insides[value]
            stroke = stroke_in(depths[value], starts, random)
            started = time.perf_counter(), time.process_time()
            self.post("/stroke", picture=name, id=str(number), value=value, **stroke)
            if number % STROKES_A_LOOK == STROKES_A_LOOK - 1:
                seen = self.map(picture)
                self.waits.append(np.subtract((time.perf_counter(), time.process_time()), started))
            with Image.open(mask_of(self.folder, picture)) as mask:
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


def lay_out(folder, pictures):
    """As train/ and test/, so that `train` scores the one model on the test part."""
    for one in pictures:
        (folder / name_of(one)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(one, folder / name_of(one))
    return Painter(folder)


def trained_iou(folder, fully_masked):
    for one in fully_masked:
        mask_of(folder, one).parent.mkdir(exist_ok=True)
        Image.fromarray(truth_of(one)).save(mask_of(folder, one))
    run = sortal.train(folder, out=folder.with_name("run"))
    return json.loads((run.folder / "metrics.json").read_text())["mean_iou"]["value"]


def parts_of(data):
    return (sorted(data.glob(f"crops/{part}/images/*")) for part in ("train", "test"))


def one_draw(data, folder, draw, corrects):
    (pool, test), random = parts_of(data), np.random.default_rng(draw)
    five, own = list(random.permutation(pool)[:PICTURES]), folder / f"{draw}-{corrects}"
    painter = lay_out(own, five + test)
    for one in five:
        painter.paint(one, corrects, random)
    for clock, times in zip(("seconds", "CPU seconds"), np.transpose(painter.waits), strict=True):
        result = f"median {np.median(times):.2f}, at most {times.max():.2f}"
        yield f"from a stroke to its map, {clock} ({len(times)} times)", result
    while painter.post("/map", picture=name_of(five[0]))["is_rough"]:
        pass
    live = mean_iou(test, painter.map)
    how = "where the map is wrong" if corrects else "at random"
    yield f"draw {draw}, {painter.strokes} strokes {how}: the page's map", f"{live:.3f}"
    yield "`train` on those strokes", f"{trained_iou(own, test):.3f}"
    yield "`train` on full masks of the five", f"{trained_iou(own, five):.3f}"


def correcting(data, folder):
    yield from one_draw(data, folder, 0, corrects=True)


def other_fives(data, folder):
    for draw in (1, 2):
        yield from one_draw(data, folder, draw, corrects=True)


def blind(data, folder):
    """A painter who never looks at the map."""
    yield from one_draw(data, folder, 0, corrects=False)


def all_masks(data, folder):
    pool, test = parts_of(data)
    lay_out(folder / "all", pool + test)
    iou = trained_iou(folder / "all", pool + test)
    yield f"`train` on full masks of all {len(pool)}", f"{iou:.3f}"


if __name__ == "__main__":
    run_parts(__doc__, correcting, other_fives, blind, all_masks)
