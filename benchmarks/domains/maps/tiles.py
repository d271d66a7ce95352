"""Tiles against single pictures: accuracy, speed and memory."""

import numpy as np
from PIL import Image

import sortal
from benchmarks.measuring import SORTAL, run_parts, seconds_of, timed


def tiles(data, folder):
    model = sortal.train(data / "weeds", out=folder / "weeds").model
    photos = sorted((data / "weeds/test").glob("*/*"))
    truth = [path.parent.name for path in photos]
    pixels = np.array([Image.open(path).convert("RGB").resize((224, 224)) for path in photos])
    Image.fromarray(np.vstack([np.hstack(row) for row in np.split(pixels, 14)])).save(
        folder / "mosaic.jpg", quality=95
    )
    scores = (
        np.mean(np.equal(found.labels, truth))
        for found in (model.predict(photos), model.predict(folder / "mosaic.jpg", tile=224))
    )
    yield "one by one, and as a mosaic", "{:.2%} and {:.2%}".format(*scores)

    photo = data / "camera/IMG_9400.jpg"
    bulk = len(photos) / seconds_of(model.predict, photos)
    rate = (
        3 * len(model.predict(photo, tile=224)) / seconds_of(model.predict, [photo] * 3, tile=224)
    )
    yield "tiles a second", f"{rate:.0f}, {rate / bulk:.0%} of bulk predict's {bulk:.0f}"
    for size in (20, 200):  # Large tiles, as this is about memory.
        flags = "--tile", 1500, "--map", folder / f"map{size}", "--out", folder / "tiles.csv"
        timing = timed(*SORTAL, "predict", model.path, *[photo] * size, *flags)
        yield (
            f"{size} twelve-megapixel photos",
            f"{timing.seconds:.0f} s, {timing.megabytes:.0f} MB",
        )


if __name__ == "__main__":
    run_parts(__doc__, tiles)
