"""Reading masks, legends and outlines as a class for each pixel."""

import json

import numpy as np
import pytest
from fields import COLOURS, field, make_fields
from PIL import Image

import sortal
from sortal.core.errors import SortalError
from sortal.domains.maps.legends import legend_in

SEEDS = range(3)


def read(root, **options):
    return sortal.inspect(root, **options).dataset


def truth(example):
    return example.mask.read((0, 0, *example.mask.size), example.mask.size)


def with_palette(values, order=(0, 1, 2)):
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[values])
    image.putpalette(COLOURS[list(order)].tobytes())
    return image


def blurred(values):
    image = Image.fromarray(COLOURS[values])
    return image.resize((512, 384), Image.Resampling.BILINEAR).resize(
        image.size, Image.Resampling.LANCZOS
    )


HEX = ("#000000", "#00ff00", "#ff0000")
FORMS = {
    "values": (Image.fromarray, "png", ("0", "1", "2")),
    "deep": (lambda v: Image.fromarray(v.astype(np.uint16) * 300), "png", ("0", "300", "600")),
    "floats": (lambda v: Image.fromarray(v.astype(np.float32)), "tif", ("0", "1", "2")),
    "grey as RGB": (lambda v: Image.fromarray(v).convert("RGB"), "png", ("0", "1", "2")),
    "palette": (with_palette, "png", ("0", "1", "2")),
    "optimised": (lambda v: with_palette(v, np.roll([0, 1, 2], int(v.sum()))), "png", HEX),
    "colours": (lambda v: Image.fromarray(COLOURS[v]), "png", HEX),
    "larger": (lambda v: Image.fromarray(v.repeat(2, 0).repeat(2, 1)), "png", ("0", "1", "2")),
    "anti-aliased": (blurred, "png", HEX),
    "jpeg": (lambda v: Image.fromarray(COLOURS[v]), "jpg", None),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_mask_gives_the_same_classes(tmp_path, form):
    paint, suffix, classes = FORMS[form]
    dataset = read(make_fields(tmp_path, SEEDS, paint, f"masks/{{}}.{suffix}"))
    assert len(dataset.classes) == 3
    assert classes in (None, dataset.pixel_classes)
    for seed, example in zip(SEEDS, dataset.examples, strict=True):
        least = 0.985 if form in ("jpeg", "anti-aliased") else 1
        assert (truth(example) == field(seed)[1]).mean() >= least


@pytest.mark.parametrize(
    "name", ["labels/{}.png", "annotations/{}_annotation.png", "images/{}_mask.png"]
)
def test_masks_are_found_under_their_usual_names(tmp_path, name):
    overview = sortal.inspect(make_fields(tmp_path, SEEDS, mask_name=name)).to_dict()
    assert (overview["task"], overview["examples"]) == ("pixels", 3)
    assert not overview["files"]["left_out"]


def test_255_is_no_label_beside_small_values_and_a_class_beside_0(tmp_path):
    void = make_fields(tmp_path / "a", SEEDS, lambda v: Image.fromarray(np.uint8([0, 1, 255])[v]))
    assert read(void).classes == ["0", "1"]
    assert ((truth(read(void).examples[0]) == 255) == (field(0)[1] == 2)).all()
    binary = make_fields(tmp_path / "b", SEEDS, lambda v: Image.fromarray(v > 0))
    assert read(binary).classes == ["0", "255"]


def test_masks_with_1_and_masks_with_255_need_a_legend(tmp_path):
    make_fields(tmp_path, [0], lambda v: Image.fromarray(v.clip(0, 1)))
    make_fields(tmp_path, [1], lambda v: Image.fromarray(v > 0))
    with pytest.raises(SortalError, match="weed=1,weed=255"):
        read(tmp_path)
    dataset = read(tmp_path, legend="soil=0,weed=1,weed=255")
    assert (truth(dataset.examples[1]) == (field(1)[1] > 0)).all()


@pytest.mark.parametrize("things", [1, 2])
def test_small_things_in_a_jpeg_mask_are_classes_and_their_fringes_are_not(tmp_path, things):
    values = np.zeros((96, 128), np.uint8)
    for row, column in np.ndindex(3, 4):
        values[11 * row :, 11 * column :][:5, :5] = 1 + (row + column) % things
    root = make_fields(tmp_path, [0], lambda _: Image.fromarray(COLOURS[values]), "masks/{}.jpg")
    dataset = read(root)
    assert len(dataset.classes) == 1 + things
    assert (truth(dataset.examples[0]) == values).mean() > 0.995


def test_small_values_in_a_jpeg_are_no_classes(tmp_path):
    make_fields(tmp_path, SEEDS)
    overview = sortal.inspect(make_fields(tmp_path, [3], mask_name="masks/{}.jpg"))
    assert overview.dataset.classes == ["0", "1", "2"]
    assert "JPEG has blurred" in str(overview)


def test_a_folder_of_any_name_holds_the_masks_when_pixels_are_asked_for(tmp_path):
    (make_fields(tmp_path, SEEDS, mask_name="masken/{}.png") / "masken/1.png").unlink()
    dataset = read(tmp_path, task="pixels")
    assert (len(dataset), dataset.classes) == (2, ["0", "1", "2"])
    assert "images/1.png" in dataset.notes[0]


def test_transparency_beside_several_colours_has_no_label_until_it_is_named(tmp_path):
    tones = np.uint8([[0, 0, 0, 0], [0, 255, 0, 255], [255, 0, 0, 255]])
    root = make_fields(tmp_path / "a", SEEDS, lambda v: Image.fromarray(tones[v]))
    assert "--outside soil" in str(sortal.inspect(root))
    dataset = read(root, outside="soil")
    assert dataset.classes == ["soil", *HEX[1:]]
    assert (truth(dataset.examples[0]) == field(0)[1]).all()
    with pytest.raises(SortalError, match="these have none"):
        read(make_fields(tmp_path / "b", SEEDS), outside="soil")


def test_a_hairline_is_a_class_and_no_blend(tmp_path):
    def paint(values):
        tones = (values > 0) * np.uint8(200)
        tones[:, 5] = 100
        return Image.fromarray(tones)

    assert read(make_fields(tmp_path, SEEDS, paint)).classes == ["0", "100", "200"]


def test_one_colour_on_transparency_has_a_background(tmp_path):
    tones = np.uint8([[0, 0, 0, 0], [255, 0, 0, 255], [255, 0, 0, 255]])
    dataset = read(make_fields(tmp_path, SEEDS, lambda v: Image.fromarray(tones[v])))
    assert dataset.classes == ["background", "#ff0000"]


def test_a_legend_names_orders_joins_and_leaves_out(tmp_path):
    root, values = make_fields(tmp_path, SEEDS, with_palette), field(0)[1]
    for legend, classes, positions in [
        ("weed=2,soil=0,crop=1", ["weed", "soil", "crop"], [1, 2, 0]),
        ("soil=#000000,plant=#00FF00,plant=#ff0000", ["soil", "plant"], [0, 1, 1]),
        ({"soil": 0, "unlabelled": 1, "weed": 2}, ["soil", "weed"], [0, 255, 1]),
    ]:
        dataset = read(root, legend=legend)
        assert dataset.classes == classes
        assert (truth(dataset.examples[0]) == np.take(positions, values)).all()
    for legend, told in [("soil=0,crop=1", "unlabelled=2"), ("soil", "as in"), ("a=1,b=1", "both")]:
        with pytest.raises(SortalError, match=told):
            read(root, legend=legend)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "soil\ncrop\nweed\n"),
        ("_classes.csv", "Pixel Value, Class\n0, soil\n1, crop\n2, weed"),
        ("class_dict.csv", "name,r,g,b\nsoil,0,0,0\ncrop,0,255,0\nweed,255,0,0"),
        ("labelmap.txt", "# label:color_rgb:parts\nsoil:0,0,0::\ncrop:0,255,0::\nweed:255,0,0::"),
        ("label_colors.txt", "0 0 0\tsoil\n0 255 0\tcrop\n255 0 0\tweed"),
        ("id2label.json", '{"0": "soil", "1": "crop", "2": "weed"}'),
        ("labels.json", '{"soil": "#000000", "crop": [0, 255, 0], "weed": "#FF0000"}'),
        (
            "annotations-info.txt",
            json.dumps({"colors": COLOURS.tolist(), "class_names": ["soil", "crop", "weed"]}),
        ),
    ],
)
def test_a_file_beside_the_masks_names_the_classes(tmp_path, name, text):
    (make_fields(tmp_path, SEEDS, with_palette) / name).write_text(text)
    dataset = read(tmp_path)
    assert dataset.classes == ["soil", "crop", "weed"]
    assert dataset.account.used[name] == "class names"


@pytest.mark.parametrize("text", ["", "{}", "[[1]]", "7", "null", '{"labels": {"a": {}}}', "one"])
def test_other_text_is_no_legend(text):
    assert legend_in(text) == ()


def test_masks_follow_the_picture_as_it_is_shown(tmp_path):
    make_fields(tmp_path, SEEDS)
    exif = Image.Exif()
    exif[274] = 6
    for seed in (0, 1):
        Image.fromarray(np.rot90(field(seed)[0])).save(tmp_path / f"images/{seed}.png", exif=exif)
    Image.fromarray(np.rot90(field(1)[1])).save(tmp_path / "masks/1.png")
    Image.fromarray(field(2)[1][:40]).save(tmp_path / "masks/2.png")
    overview = sortal.inspect(tmp_path)
    for seed in (0, 1):
        assert (truth(overview.dataset.examples[seed]) == field(seed)[1]).all()
    assert "its mask has 128 x 40 pixels" in str(overview)


def test_class_folders_with_masks_are_whole_pictures_unless_asked(tmp_path):
    make_fields(tmp_path, SEEDS)
    (tmp_path / "images").rename(tmp_path / "edited")
    (tmp_path / "genuine").mkdir()
    Image.fromarray(field(9)[0]).save(tmp_path / "genuine/9.png")
    assert (sortal.inspect(tmp_path).task, read(tmp_path).classes) == (
        "label",
        ["edited", "genuine"],
    )
    assert read(tmp_path, task="pixels").classes == ["0", "1", "2"]
    assert sortal.inspect(tmp_path, task="labels").task == "labels"
    with pytest.raises(SortalError, match="--legend is for a class per pixel"):
        read(tmp_path, task="label", legend="a=0,b=1")


def test_outlines_of_one_class_are_pixels_and_of_several_are_crops(tmp_path):
    (make_fields(tmp_path, [0], mask_name="labels/0.png") / "labels/0.png").unlink()
    triangle, square = "0 0 0 .5 0 0 1", "1 .5 .5 1 .5 1 1 .5 1"
    (tmp_path / "classes.txt").write_text("crop\nweed")
    (tmp_path / "labels/0.txt").write_text(triangle)
    assert read(tmp_path).classes == ["background", "crop"]
    (tmp_path / "labels/0.txt").write_text(f"{triangle}\n{square}")
    assert sortal.inspect(tmp_path).task == "label"
    shares = np.bincount(truth(read(tmp_path, task="pixels").examples[0]).ravel()) / (128 * 96)
    assert shares == pytest.approx([0.5, 0.25, 0.25], abs=0.01)
    assert read(tmp_path, outside="soil").classes == ["soil", "crop", "weed"]


def test_pixels_need_masks_and_studies_refuse_them(tmp_path, photos):
    with pytest.raises(SortalError, match="needs masks or drawn outlines"):
        read(photos, task="pixels")
    with pytest.raises(SortalError, match="a class for each pixel"):
        sortal.tune(make_fields(tmp_path / "data", SEEDS), out=tmp_path / "run")
