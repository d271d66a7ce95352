"""Recognition on the ears, and `identify` against a large gallery."""

import shutil

import numpy as np

import sortal
from benchmarks.measuring import interval, run_parts, seconds_of
from sortal.domains.identity.store import open_store

ENROLLED_POSES = ("down", "front", "left", "right")


def split_by_pose(data, folder):
    for path in (data / "ears").iterdir():
        part = "train" if path.name.split("_")[1] in ENROLLED_POSES else "test"
        (folder / part / path.name[:3]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / part / path.name[:3])
    return folder


def ears(data, folder):
    split = split_by_pose(data, folder / "ears")
    sortal.enroll(folder / "all.db", split / "train")
    found = sortal.evaluate(folder / "all.db", split / "test", out=folder / "run").metrics
    yield "four poses enrolled, up and zoom probed: rank-1", interval(found["rank_1"])
    found = sortal.train(split, method="del", out=folder / "del").metrics
    yield "del on the same split", interval(found["accuracy"])
    for enrolled in (4, 1):
        found = sortal.biometrics(
            data / "ears", protocol="disjoint", enrolled=enrolled, repeats=20, out=folder / "run"
        ).metrics
        yield (
            f"people unseen by the metric, {enrolled} enrolled: equal error rate",
            interval(found["equal_error_rate"]),
        )
    found = sortal.biometrics(
        data / "ears", protocol="open", enrolled=4, repeats=20, out=folder / "run"
    ).metrics
    yield "half not enrolled: their pictures accepted", interval(found["strangers_accepted"])
    yield (
        "half not enrolled: enrolled people's accepted, as themselves",
        interval(found["identification_rate"]),
    )


def large_gallery(data, folder):
    """The real people, among made-up ones who are each a random mix of three real templates."""
    split = split_by_pose(data, folder / "ears")
    probes = sorted((split / "test").glob("*/*"))
    path, random = folder / "large.db", np.random.default_rng(0)
    sortal.enroll(
        path,
        *zip(
            *((one, one.parent.name) for one in sorted((split / "train").glob("*/*"))[::2]),
            strict=True,
        ),
    )
    for size in (100, 100_000):
        with open_store(path, "create") as store:
            real = store.templates()[2].astype(np.float32)
            spread = real.std(axis=0)
            for number in range(size - len(real)):
                mixed = real[
                    random.integers(len(real), size=(3, 1)), np.arange(real.shape[1]).reshape(3, -1)
                ]
                store.add(
                    number.to_bytes(4),
                    f"made up {number}",
                    mixed.ravel() + spread * random.standard_normal(len(spread), np.float32),
                )
            store.refit()
        gallery = sortal.Gallery(path)
        loading = seconds_of(sortal.identify, gallery, probes[0])
        each = seconds_of(sortal.identify, gallery, probes) / len(probes)
        right = np.mean(
            [
                one.label == path.parent.name
                for one, path in zip(sortal.identify(gallery, probes), probes, strict=True)
            ]
        )
        yield (
            f"{size:,} templates",
            f"{1000 * each:.1f} ms a picture after {loading:.1f} s of loading; rank-1 {right:.0%}",
        )


if __name__ == "__main__":
    run_parts(__doc__, ears, large_gallery)
