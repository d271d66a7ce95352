import pytest
from helpers import csv_rows, texture

import sortal


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """Pictures that have nothing in common, so that only a copy can match; each is there twice."""
    root = tmp_path_factory.mktemp("people")
    for number in range(12):
        for folder in ("first", "again"):
            (root / folder / f"p{number % 4}").mkdir(parents=True, exist_ok=True)
        texture(number).save(root / f"first/p{number % 4}/{number}.png")
        texture(number).save(root / f"again/p{number % 4}/{number}.jpg", quality=97)
    return root


def test_an_experiment_keeps_copies_on_one_side(people, tmp_path):
    paths = sorted(people.glob("*/*/*"))
    sortal.biometrics(paths, [path.parent.name for path in paths], out=tmp_path, repeats=3)
    probes = {(row["round"], row["path"]) for row in csv_rows(tmp_path / "scores.csv")}
    pictures = {(number, path.rpartition("/")[2].partition(".")[0]) for number, path in probes}
    assert len(probes) == 2 * len(pictures) == 2 * 3 * 4


def test_a_gallery_is_not_scored_on_its_own_pictures_saved_again(people, tmp_path):
    sortal.enroll(tmp_path / "g.db", people / "first")
    with pytest.raises(sortal.SortalError, match="itself enrolled"):
        sortal.evaluate(tmp_path / "g.db", people / "again", out=tmp_path / "e")
