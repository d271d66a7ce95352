"""How long `sortal inspect` takes as files grow, and how soon input past a limit is refused."""

import gzip
import json
import resource
import shutil
import subprocess
import tarfile
import time
import zipfile

from benchmarks.measuring import SORTAL, run_parts

CAP = 2**30


def _run(*arguments, cap=resource.RLIM_INFINITY):
    """Seconds on the clock and of the processor, and the finished process."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [*SORTAL, *map(str, arguments)],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    busy = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"{time.perf_counter() - started:.2f} s ({busy:.2f} s of processor)", done


def _touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def _folders(root, size):
    return _touch(root, (f"{'test' if n % 7 else 'train'}/k{n % 20}/{n}.jpg" for n in range(size)))


def _table_of_ids(root, size):
    _touch(root, (f"images_part_{n % 2}/IMG_{n}.jpg" for n in range(size)))
    rows = (f"IMG_{n},k{n % 19},p{n // 5}" for n in range(size))
    (root / "metadata.csv").write_text("\n".join(["image_id,label,patient", *rows]))
    return root


def _lists(root, size):
    _touch(root, (f"jpg/{n}.jpg" for n in range(size)))
    for start, part in enumerate(("train", "val")):
        lines = (f"jpg/{n}.jpg {n % 19}" for n in range(start, size, 2))
        (root / f"{part}_list.txt").write_text("\n".join(lines))
    return root


def _tar_gz(root, size):
    return shutil.make_archive(root / "set", "gztar", _folders(root / "set", size))


def inspect(data, folder):
    for make in (_folders, _table_of_ids, _lists, _tar_gz):
        for size in (10_000, 40_000):
            took, done = _run("inspect", make(folder / "data", size), "--json")
            assert json.loads(done.stdout)["examples"] == size
            yield f"{make.__name__.strip('_').replace('_', ' ')}, {size:,} files", took
            shutil.rmtree(folder / "data")


def _past_limits(folder):
    with zipfile.ZipFile(folder / "large.zip", "w") as archive:
        archive.writestr("a/x.jpg", "")
        archive.infolist()[0].file_size = 100 * 2**30
    yield "a zip archive of 100 GB", shutil.copy(folder / "large.zip", folder / "copy.zip")
    yield "an .npz file of 100 GB", shutil.copy(folder / "large.zip", folder / "large.npz")
    yield "a workbook of 100 GB", shutil.copy(folder / "large.zip", folder / "large.xlsx")

    def tar(name, members, size, kind=tarfile.REGTYPE):
        info = tarfile.TarInfo("a/x.jpg")
        info.size, info.type = size, kind
        zeros = gzip.compress(bytes(2**24)) * (size // 2**24)
        (folder / name).write_bytes(
            (gzip.compress(info.tobuf(tarfile.GNU_FORMAT)) + zeros) * members
        )
        return folder / name

    yield "a tar.gz with one file of 100 GB", tar("one.tar.gz", 1, 100 * 2**30)
    yield "a tar.gz with 200 files of 512 MB", tar("many.tar.gz", 200, 2**29)
    yield "a tar.gz with a header of 4 GB", tar("header.tar.gz", 1, 2**32, tarfile.XHDTYPE)
    with (folder / "large.csv").open("wb") as table:
        table.write(b"path,label\n")
        table.truncate(3 * 2**30)
    yield "a table of 3 GB", folder / "large.csv"

    import pyarrow.parquet

    pyarrow.parquet.write_table(
        pyarrow.table({"x": pyarrow.nulls(6 * 10**6)}), folder / "t.parquet"
    )
    yield "Parquet with 6 million rows", folder / "t.parquet"


def limits(data, folder):
    for what, path in _past_limits(folder):
        took, done = _run("inspect", path, cap=CAP)
        yield (
            f"{what}, under a 1 GB cap",
            f"{took}; status {done.returncode}: {done.stderr.strip()}",
        )


if __name__ == "__main__":
    run_parts(__doc__, inspect, limits)
