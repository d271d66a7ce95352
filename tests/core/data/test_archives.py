import gzip
import os
import pickle
import shutil
import tarfile

import pytest
from laying_out import read, said

from sortal import SortalError
from sortal.core.data.inputs import expand_inputs
from sortal.core.data.sources import read_bytes


@pytest.mark.parametrize("form", ["tar", "gztar", "bztar", "xztar"])
def test_a_tar_archive_reads_as_its_folder(photos, tmp_path, form):
    archive = shutil.make_archive(tmp_path / "photos", form, photos)
    dataset = read(archive)
    assert said(dataset) == said(read(photos))
    for one in pickle.loads(pickle.dumps(dataset.examples[::20])):
        assert read_bytes(one.source) == (photos / one.name).read_bytes()
    assert len(list(expand_inputs([archive]))) == 60


def test_a_compressed_archive_is_gone_through_twice_at_most(photos, tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as tar:
        for path in sorted(photos.rglob("*.png"), reverse=True):
            tar.add(path, path.relative_to(photos))
    starts, rewind = [], gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda self: starts.append(rewind(self)))
    assert all(read_bytes(one.source) for one in read(tmp_path / "a.tgz").examples)
    assert len(starts) == 1


def test_second_names_are_read_and_links_are_not_followed(tmp_path):
    folder = tmp_path / "set"
    folder.mkdir()
    (folder / "a.jpg").write_bytes(b"content")
    os.link(folder / "a.jpg", folder / "b.jpg")
    (folder / "c.jpg").symlink_to(folder / "a.jpg")
    dataset = read(shutil.make_archive(folder, "tar", folder))
    assert [read_bytes(one.source) for one in dataset.examples] == [b"content", b"content", b""]


@pytest.mark.parametrize(
    ("name", "size", "kind", "cause"),
    [
        ("../x.jpg", 0, tarfile.REGTYPE, "outside"),
        ("/x.jpg", 0, tarfile.REGTYPE, "outside"),
        ("x.jpg", 100 * 2**30, tarfile.REGTYPE, r"100 GB\. The limit"),
        ("x.jpg", 2**32, tarfile.XHDTYPE, "Cannot read"),
        ("x.jpg", 5000, tarfile.REGTYPE, "Download it again"),
    ],
)
def test_a_tar_archive_that_escapes_explodes_or_is_cut_off(tmp_path, name, size, kind, cause):
    info = tarfile.TarInfo(name)
    info.size, info.type = size, kind
    content = info.tobuf(tarfile.GNU_FORMAT) + bytes(1024)
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(content))
    with pytest.raises(SortalError, match=cause):
        read(tmp_path / "a.tar.gz")
