import pytest
from laying_out import lay, read, said

from sortal import SortalError


def nested(root, outer, inner):
    return lay(root, *(f"{a}/{b}/{a}{b}{n}.jpg" for a in outer for b in inner for n in (1, 2)))


def test_stores_yield_to_the_classes_inside_them(tmp_path):
    dataset = read(nested(tmp_path, ["batch1", "batch2"], ["cat", "dog"]))
    assert (dataset.classes, dataset.account.layout) == (["cat", "dog"], "inner-folders")


@pytest.mark.parametrize(
    ("outer", "inner", "groups"),
    [
        ([str(number) for number in range(8860, 8866)], ["0", "1"], ("outer folder",)),
        (["AugmentedSet", "Original Dataset"], ["ill", "well"], ()),
        (["north", "south"], "ash elm fir oak pine willow yew".split(), ()),
    ],
)
def test_numbered_or_few_outer_folders_are_in_doubt(tmp_path, outer, inner, groups):
    nested(tmp_path, outer, inner)
    with pytest.raises(SortalError, match=r"(?s)--layout inner-folders.*--layout folders"):
        read(tmp_path)
    dataset = read(tmp_path, layout="inner-folders")
    assert (dataset.classes, dataset.group_columns) == (inner, groups)
    assert read(tmp_path, layout="folders").classes == outer


@pytest.mark.parametrize(
    ("outer", "inner", "is_told"),
    [
        (["decks", "walls"], ["cracked", "sound"], True),
        (["cat", "dog"], ["site1", "site2"], False),
        (["subject01", "subject02"], ["left", "right"], False),
    ],
)
def test_outer_folders_stay_the_classes(tmp_path, outer, inner, is_told):
    dataset = read(nested(tmp_path, outer, inner))
    assert (dataset.classes, dataset.group_columns) == (outer, ())
    assert ("--layout inner-folders" in " ".join(dataset.notes)) == is_told


def test_parts_inside_the_classes(tmp_path):
    found = said(read(nested(tmp_path, ["cat", "dog"], ["train", "test"])))
    assert found["cat/test/cattest1.jpg"] == ("test", "cat")
    assert found["dog/train/dogtrain2.jpg"] == ("train", "dog")


@pytest.mark.parametrize(
    ("kinds", "classes"), [(["fake", "real"], 2), (["images_1", "images_2"], 0)]
)
def test_a_part_and_a_class_in_one_name(tmp_path, kinds, classes):
    dataset = read(lay(tmp_path, *(f"{a}_{b}/1.jpg" for a in ("train", "test") for b in kinds)))
    assert dataset.classes == kinds[:classes]
    assert (set(dataset.parts), dataset.notes) == ({"train", "test"}, ())


def test_a_folder_to_predict_is_no_class(tmp_path):
    assert read(lay(tmp_path, "yes/1.jpg", "no/2.jpg", "pred/3.jpg")).classes == ["no", "yes"]


def test_annotations_of_an_unknown_form_are_named_as_the_cause(tmp_path):
    lay(
        tmp_path, "images/a.jpg", "images/b.jpg", **{"ann/a.txt": "2,3,9,9", "ann/b.txt": "1,1,9,9"}
    )
    assert "ann/a.txt may hold labels" in read(tmp_path).account.advice


def test_a_subjects_folder_is_a_group_across_classes(tmp_path):
    dataset = read(nested(tmp_path, ["ill", "well"], ["patient1", "patient2", "patient3"]))
    assert dataset.group_columns == ("subject folder",)
    assert len({one.columns["subject folder"] for one in dataset.examples}) == 3


def test_roboflows_variants_are_a_group_within_their_class(tmp_path):
    names = (f"{kind}/1_jpg.rf.{code * 32}.jpg" for kind in ("cat", "dog") for code in "ab")
    dataset = read(lay(tmp_path, *names))
    assert dataset.group_columns == ("original",)
    cells = [one.columns["original"] for one in dataset.examples]
    assert cells[0] == cells[1] != cells[2] == cells[3]


def test_a_pattern_is_suggested_although_the_test_part_is_unlabelled(tmp_path):
    names = [f"train/{kind}.{n}.jpg" for kind in ("cat", "dog") for n in range(4)]
    dataset = read(lay(tmp_path, *names, *(f"test1/{n}.jpg" for n in range(8))))
    assert "('cat', 'dog')" in dataset.account.advice
