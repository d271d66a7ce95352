import base64
import io

import httpx
import numpy as np
import pytest
import tifffile
from fastapi.testclient import TestClient
from helpers import SMALL, csv_rows, encoded, texture, waves

import sortal
from sortal.core.data.pictures import decode_picture
from sortal.core.data.samples import Decoding
from sortal.domains.labelling.label_page import create_app
from sortal.domains.labelling.opening import open_labelling
from sortal.web.guards import Limits


def scene(seed):
    """Six bands, of which only the fifth tells odd seeds from even ones."""
    bands = [np.asarray(texture(6 * seed + band, (48, 40)))[..., 0] for band in range(6)]
    values = np.dstack(bands) * np.uint16(8)
    values[..., 4] += 2000 * (seed % 2)
    return values


def as_tiff(values, **options):
    saved = io.BytesIO()
    tifffile.imwrite(saved, values, **{"photometric": "minisblack"} | options)
    return saved.getvalue()


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    for seed in range(16):
        path = folder / ("dry", "lush")[seed % 2] / f"{seed}.tif"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(as_tiff(scene(seed), planarconfig="contig"))
    return folder


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    return sortal.train(scenes, out=tmp_path_factory.mktemp("run"), bands=[5, 2, 1], settings=SMALL)


@pytest.mark.parametrize("bands", [(5, 2, 1), (6,)])
def test_bands_are_counted_from_one_however_they_are_stored(bands):
    values = scene(0)
    planes = values.transpose(2, 0, 1)
    forms = [values, planes, as_tiff(values, planarconfig="contig"), as_tiff(values)]
    forms += [as_tiff(planes, planarconfig="separate"), as_tiff(planes)]
    for form in forms:
        picture = decode_picture(form, None, Decoding({"integer": (0, 2040)}, bands))
        assert picture.size == (48, 40)
        assert (picture.pixels == values[..., np.subtract(bands, 1)] // 8).all()


def test_a_fourth_band_that_is_marked_as_alpha_can_be_chosen_or_passed_over():
    values = (scene(0)[..., :4] // 8).astype("u1")
    content = as_tiff(values, photometric="rgb", extrasamples=["unassalpha"])
    for bands in ((4, 1, 2), (1, 2, 3)):
        pixels = decode_picture(content, None, Decoding(bands=bands)).pixels
        assert (pixels == values[..., np.subtract(bands, 1)]).all()


def test_the_model_keeps_the_choice(trained, scenes, cli, tmp_path):
    assert trained.metrics["accuracy"]["value"] == 1
    model = sortal.load(trained.folder)
    assert model.card.input.bands == [5, 2, 1]
    assert model.predict(scene(21)).labels == ["lush"]
    rows = csv_rows(cli("predict", trained.folder, scenes / "lush/1.tif", "--tile", 36)[1])
    assert [row["label"] for row in rows] == ["lush"] * 4
    new = [scene(seed) for seed in range(30, 36)]
    evaluated = sortal.evaluate(trained.folder, new, ["dry", "lush"] * 3, out=tmp_path)
    assert evaluated.metrics["accuracy"]["value"] == 1
    errors = [one.error for one in model.predict([scene(0)[..., :4], encoded(texture(0))])]
    assert "has 4 bands" in errors[0]
    assert "needs a multispectral TIFF" in errors[1]


@pytest.mark.slow
def test_the_server_uses_the_choice(trained, scenes, start_server):
    _, address = start_server("serve", trained.folder)
    files = {"file": ("a.tif", (scenes / "lush/3.tif").read_bytes())}
    answer = httpx.post(f"{address}predict", files=files, trust_env=False).json()
    assert answer["predictions"][0]["label"] == "lush"


def test_tiles_are_trained_on_with_one_band(scenes, tmp_path):
    run = sortal.train(scenes, out=tmp_path, bands=[5], tile=40, settings=SMALL)
    assert run.predict(scene(21)).labels == ["lush"] * 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "with 6 bands; train with --bands"),
        (["--bands", "1,2"], "three band numbers or one"),
        (["--bands", "0,1,2"], "counted from 1"),
        (["--bands", "7,2,1"], "has 6 bands, too few"),
    ],
)
def test_a_missing_or_wrong_choice_names_the_flag(flags, cause, scenes, cli, tmp_path):
    status, _, messages = cli("train", scenes, "--out", tmp_path, "--set", "size=56", *flags)
    assert status == 2
    assert cause in messages


def test_bands_are_refused_where_they_would_do_nothing(photos, tmp_path):
    three = [as_tiff(scene(seed)[..., :3], photometric="rgb") for seed in range(4)]
    for data in ((photos,), waves(12, 30), (three, list("abab"))):
        with pytest.raises(sortal.SortalError, match="--bands"):
            sortal.train(*data, out=tmp_path, bands=[1, 2, 3])


def test_a_map_shows_the_chosen_bands(trained, scenes, cli, tmp_path):
    cli("predict", trained.folder, scenes / "lush/1.tif", "--tile", 36, "--map", tmp_path)
    assert (tmp_path / "1.overlay.jpg").is_file()


@pytest.mark.slow
def test_labelling_shows_the_chosen_bands_and_passes_them_on(scenes, tmp_path):
    app = create_app(
        *open_labelling(scenes, tmp_path / "labels.csv", bands=[5, 2, 1]), Limits(None)
    )
    client = TestClient(app, base_url="http://127.0.0.1")
    screen, zoom = (
        client.post(name, json=body).json()
        for name, body in (("screen", {"tab": "a"}), ("zoom", {"name": "lush/1.tif"}))
    )
    assert "--bands 5,2,1" in screen["command"]
    shown = decode_picture(base64.b64decode(zoom["picture"].partition(",")[2])).pixels
    assert shown[..., 0].mean() > shown[..., 1].mean() + 80


def test_evaluate_takes_no_other_bands_than_the_models(trained, scenes, tmp_path):
    with pytest.raises(sortal.SortalError, match="trained on bands 5,2,1"):
        sortal.evaluate(trained.folder, scenes, out=tmp_path, bands=[1, 2, 3])
