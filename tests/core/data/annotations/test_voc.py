import pytest
from exports import OTHER, RED, bndbox, boxes, causes, parts, read, voc

from sortal.core.data.options import DataOptions
from sortal.core.data.read import cut_up
from sortal.core.errors import SortalError

TWO = ("weed", bndbox(RED)), ("crop", bndbox(OTHER))


def test_the_devkit_with_image_sets(tmp_path):
    files = {"ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Main/val.txt": "b"}
    files |= {"ImageSets/Main/test.txt": "c.1", "ImageSets/Main/weed_train.txt": "a 1\nb -1"}
    files |= {"ImageSets/Segmentation/val.txt": "a", "SegmentationClass/a.png": 1}
    for name in "a", "b", "c.1":
        files |= {f"JPEGImages/{name}.jpg": 1, f"Annotations/{name}.xml": voc(*TWO)}
    dataset = read(tmp_path, {f"VOC2007/{name}": one for name, one in files.items()})
    assert parts(dataset) == {
        f"VOC2007/JPEGImages/{name}.jpg": part
        for name, part in [("a", "train"), ("b", "val"), ("c.1", "test")]
    }
    assert len(dataset.account.left_out) == 3


def test_lists_with_labels_of_their_own_are_a_second_reading(tmp_path):
    files = {"train.txt": "a tabby\nb beagle\nc siamese\nd tabby"}
    for name, kind in zip("abcd", ("cat", "dog", "cat", "cat"), strict=True):
        files |= {f"images/{name}.jpg": 1, f"xmls/{name}.xml": voc((kind, bndbox(RED)))}
    with pytest.raises(SortalError, match=r"(?s)--layout voc.*--layout lists"):
        read(tmp_path, files)


@pytest.mark.parametrize(
    "shape",
    [
        f"<part><name>leaf</name>{bndbox(OTHER)}</part>{bndbox(RED)}",
        bndbox(("40.2", "30,1", 10, 6)),
        "<polygon><x1>10</x1><y1>6</y1><x2>40</x2><y2>6</y2><x3>10</x3><y3>30</y3></polygon>",
        "<robndbox><cx>25</cx><cy>18</cy><w>24</w><h>30</h><angle>1.5708</angle></robndbox>",
    ],
    ids=["parts", "backwards", "polygon", "rotated"],
)
def test_shapes(tmp_path, shape):
    text = voc(("杂草", shape), name="a.png", size=(0, 0))
    assert boxes(read(tmp_path, {"a.png": 1, "other.xml": text})) == [("a.png", "杂草", RED)]


def test_broken_files_and_entities_cost_their_own_picture(tmp_path):
    entity = '<!DOCTYPE annotation [<!ENTITY e "weed">]>' + voc(("&e;", bndbox(RED)))
    files = {"a.xml": voc(*TWO, ("weed", "")), "b.xml": voc(*TWO)[:-9], "c.xml": entity}
    dataset = read(tmp_path, files | {"a.png": 1, "b.png": 1, "c.png": 1})
    assert len(boxes(dataset)) == 2
    assert len(causes(dataset)) == 3
    assert "not valid XML" in dataset.account.left_out["b.xml"]
    assert "entities" in dataset.account.left_out["c.xml"]


@pytest.mark.parametrize(
    ("orientation", "size", "box"),
    [
        (6, (100, 60), RED),
        (5, (60, 100), (6, 10, 30, 40)),
        (6, (60, 100), (6, 60, 30, 90)),
        (7, (60, 100), (30, 60, 54, 90)),
        (8, (60, 100), (30, 10, 54, 40)),
        (1, (200, 120), (20, 12, 80, 60)),
    ],
)
def test_the_crop_shows_what_was_marked(tmp_path, orientation, size, box):
    dataset = read(tmp_path, {"a.png": orientation, "a.xml": voc(("weed", bndbox(box)), size=size)})
    (crop,) = cut_up(dataset, DataOptions(), None).examples
    assert crop.place.box == RED
    assert (crop.source.content() == (255, 0, 0)).all()


def test_a_size_that_the_boxes_belie_is_not_believed(tmp_path):
    dataset = read(tmp_path, {"a.png": 6, "a.xml": voc(*TWO, size=(60, 100))})
    assert [box for *_, box in boxes(dataset)] == [RED, OTHER]


def test_boxes_for_a_picture_of_another_shape_are_left_out(tmp_path):
    dataset = read(tmp_path, {"a.png": 1, "a.xml": voc(*TWO, size=(300, 300))})
    assert causes(dataset) == ["a.xml was drawn on 300 x 300 pixels, but the picture has 100 x 60"]
