import itertools
from types import SimpleNamespace

import numpy as np
from helpers import csv_rows, make_folders
from PIL import Image

import sortal
from sortal.core.features import feature_set
from sortal.core.workers import usable_cores
from sortal.domains.studies import trials as trials_module


def test_another_mask_or_version_computes_trials_anew(tmp_path, monkeypatch):
    make_folders(tmp_path, {"a": 4, "b": 4})
    rows = [f"{name}/{n}.png,{name},m.png" for name in "ab" for n in range(4)]
    (tmp_path / "t.csv").write_text("\n".join(["path,label,mask", *rows]))

    def trials(mask):
        Image.fromarray(np.eye(96, k=mask, dtype=bool)).save(tmp_path / "m.png")
        sortal.compare(tmp_path / "t.csv", methods="probe:size=28", folds=2, out=tmp_path / "out")
        return len(list(tmp_path.glob("out/trials/*")))

    assert [trials(0), trials(0), trials(1)] == [2, 2, 4]
    monkeypatch.setattr(feature_set, "__version__", "99")
    assert trials(1) == 6


def test_a_cached_method_is_still_charged_for_reading_the_data(tmp_path, monkeypatch):
    data = make_folders(tmp_path / "d", {"c": 5, "d": 5})
    sortal.train(data, settings={"size": 28}, out=tmp_path / "run")
    clock = itertools.count(step=100)  # Whatever is timed takes 100 seconds.
    monkeypatch.setattr(trials_module, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    sortal.compare(data, methods="probe:size=28", folds=2, out=tmp_path / "study")
    shown = csv_rows(tmp_path / "study/export/ranking.csv")[0]["Time"]
    assert shown == f"{100 + 100 * 10 / usable_cores():.1f} s"
