"""Tables against folders, and tables with each other."""

import json
import shutil

import pytest
from helpers import texture
from laying_out import lay, read, said
from PIL import Image

from sortal import SortalError

PETS = [f"{kind}/{kind}{n}.jpg" for kind in ("cat", "dog") for n in range(3)]


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


@pytest.mark.parametrize(
    "folders",
    [
        ("images_part_1", "images_part_2"),
        ("HAM10000_images_part_1", "HAM10000_images_part_2"),
        ("images_001/images", "images_002/images"),
        ("2021-05-01", "2021-06-12"),
        ("site_a", "site_b"),
        ("00000", "01000"),
    ],
)
def test_a_table_beats_folders_that_merely_store(tmp_path, folders):
    names = [f"{folders[n // 3]}/IMG_{n}.jpg" for n in range(6)]
    rows = [(f"L{n}", f"IMG_{n}", "ab"[n % 2], 30 + n) for n in range(6)]
    dataset = read(
        lay(tmp_path, *names, **{"meta.csv": table("lesion_id,image_id,label,age", rows)})
    )
    assert said(dataset) == {name: ("", "ab"[n % 2]) for n, name in enumerate(names)}


def test_storage_folders_are_not_learnt_for_want_of_a_label_column(tmp_path):
    names = [f"images_part_{n // 3}/IMG_{n}.jpg" for n in range(6)]
    rows = [(f"IMG_{n}", "ab"[n % 2], "xyz"[n % 3]) for n in range(6)]
    lay(tmp_path, *names, **{"metadata.csv": table("image_id,dx,dx_type", rows)})
    with pytest.raises(SortalError, match=r"metadata\.csv.*--label-column: 'dx'"):
        read(tmp_path)
    assert read(tmp_path, label_column="dx").classes == ["a", "b"]


@pytest.mark.parametrize("labels", [["in", "out"] * 3, ["dog"] * 3 + ["cat"] * 3])
def test_two_readings_that_differ_are_both_shown(tmp_path, labels):
    lay(tmp_path, *PETS, **{"t.csv": table("path,label", zip(PETS, labels, strict=True))})
    with pytest.raises(SortalError, match=r"(?s)cat0.jpg is.*--layout table.*--layout folders"):
        read(tmp_path)
    assert [one.labels[0] for one in read(tmp_path, layout="table").examples] == labels
    by_folder = read(tmp_path, layout="folders")
    assert by_folder.classes == ["cat", "dog"]
    assert "--layout" in by_folder.account.left_out["t.csv"]
    with pytest.raises(SortalError, match=r"not laid out as 'lists'.*'table', 'folders'"):
        read(tmp_path, layout="lists")


@pytest.mark.parametrize("column", ["label", "age,town"])
def test_a_table_that_agrees_with_folders_adds_its_columns(tmp_path, column):
    cells = [[n // 3] if column == "label" else [n, "xy"[n % 2]] for n in range(6)]
    rows = [(name, f"p{n // 2}", *cells[n]) for n, name in enumerate(PETS)]
    dataset = read(
        lay(tmp_path, *PETS, "cat/new.jpg", **{"t.csv": table(f"path,patient,{column}", rows)})
    )
    assert (dataset.classes, len(dataset)) == (["cat", "dog"], 7)
    assert dataset.group_columns == ("patient",)


@pytest.mark.parametrize(
    "text",
    [
        table("path,caption", [(name, f"words {name}") for name in PETS]),
        table("path,label,confidence,familiar,error", [(name, "cat", 1, 1, "") for name in PETS]),
        table("name,colour", [("cat", "red"), ("dog", "blue")]),
        '"never closed\n\0',
    ],
)
def test_other_tables_leave_class_folders_alone(tmp_path, text):
    dataset = read(lay(tmp_path, *PETS, **{"other.csv": text}))
    assert (dataset.classes, list(dataset.account.left_out)) == (["cat", "dog"], ["other.csv"])


def test_own_labels_win_and_other_files_keep_their_folders(tmp_path):
    own = "path,label\ncat/cat0.jpg,dog\ncat/cat1.jpg,\ndog/dog0.jpg,dog\n"
    dataset = read(lay(tmp_path, *PETS, "fox/1.jpg", **{"sortal-labels.csv": own}))
    by_folder = {name: ("", name[:3]) for name in [*PETS, "fox/1.jpg"]}
    assert said(dataset) == by_folder | {"cat/cat0.jpg": ("", "dog"), "cat/cat1.jpg": ("",)}


def test_folders_that_labelling_ignored_do_not_come_back_as_classes(tmp_path):
    own = "path,label\ncat/cat0.jpg,sharp\ndog/dog0.jpg,blurred\n"
    dataset = read(lay(tmp_path, *PETS, **{"sortal-labels.csv": own}))
    assert (dataset.classes, len(dataset.account.left_out)) == (["blurred", "sharp"], 4)


@pytest.mark.parametrize("form", ["_classes.csv", "metadata.csv", "metadata.jsonl"])
@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_table_per_split(tmp_path, form, packing):
    pairs = [("0.jpg", "ant"), ("1.jpg", "bee")]
    text = {
        "_classes.csv": "filename, ant, bee\n0.jpg, 1, 0\n1.jpg, 0, 1\n",
        "metadata.csv": table("file_name,label", pairs),
        "metadata.jsonl": "\n".join(json.dumps({"file_name": n, "label": c}) for n, c in pairs),
    }[form]
    parts, data = {"train": "train", "valid": "val", "test": "test"}, tmp_path / "set"
    for folder in parts:
        lay(data / folder, "0.jpg", "1.jpg", **{form: text})
    dataset = read(shutil.make_archive(data, packing, data) if packing else data)
    assert said(dataset) == {f"{f}/{n}": (parts[f], c) for f in parts for n, c in pairs}
    assert not dataset.account.left_out


def test_a_contest(tmp_path):
    texts = {
        "train.csv": "id,label\n0,rust\n1,scab\n",
        "test.csv": "id\n0\n",
        "sample_submission.csv": "id,label\n0,rust\n",
    }
    dataset = read(
        lay(tmp_path, "train_images/0.jpg", "train_images/1.jpg", "test_images/0.jpg", **texts)
    )
    assert said(dataset) == {
        "train_images/0.jpg": ("train", "rust"),
        "train_images/1.jpg": ("train", "scab"),
        "test_images/0.jpg": ("test",),
    }
    assert list(dataset.account.left_out) == ["sample_submission.csv"]
    assert read(tmp_path / "train.csv").names == ["train_images/0.jpg", "train_images/1.jpg"]


def test_tables_about_the_same_files_join_unless_they_differ(tmp_path):
    texts = {
        "truth.csv": "image,mel,nv\na,1,0\nb,0,1\n",
        "meta.csv": "image,age,site,patient\na,3,x,p\nb,4,y,q\n",
    }
    dataset = read(lay(tmp_path, "input/a.jpg", "input/b.jpg", **texts))
    assert said(dataset) == {"input/a.jpg": ("", "mel"), "input/b.jpg": ("", "nv")}
    assert dataset.examples[0].columns["site"] == "x"
    lay(tmp_path, **{"second.csv": "image,label\na,nv\n"})
    with pytest.raises(SortalError, match=r"'nv' in second.csv and 'mel' in truth.csv"):
        read(tmp_path)


def test_a_row_per_label_joins(tmp_path):
    text = "path,label\na.jpg,scab\nb.jpg,rust\na.jpg,rust\nb.jpg,rust\n"
    dataset = read(lay(tmp_path, "a.jpg", "b.jpg", **{"t.csv": text}) / "t.csv")
    assert [one.labels for one in dataset.examples] == [("scab", "rust"), ("rust",)]


def test_a_file_in_two_parts_stays_in_both_for_the_audit(tmp_path):
    text = "path,label,split\na.jpg,x,train\nb.jpg,y,train\na.jpg,x,test\n"
    dataset = read(lay(tmp_path, "a.jpg", "b.jpg", **{"t.csv": text}))
    assert sorted(dataset.parts) == ["test", "train", "train"]


@pytest.mark.parametrize("data", ["", "dataset.csv"])
def test_numeric_ids_name_pictures_and_are_no_signal(tmp_path, data):
    rows = [(n, n % 2, 1, 0, 0, n % 3, 0, 1, 0, n % 4) for n in range(12)]
    text = table("id,stress,t1,t2,t3,t4,t5,t6,t7,t8", rows)
    lay(tmp_path, *(f"leaf/{n}.png" for n in range(12)), **{"dataset.csv": text})
    dataset = read(tmp_path / data, label_column="stress")
    assert said(dataset) == {f"leaf/{n}.png": ("", str(n % 2)) for n in range(12)}


@pytest.mark.parametrize("folder", ["chest-small", "renamed"])
@pytest.mark.parametrize("data", ["", "train.csv"])
def test_paths_may_start_with_the_tables_own_folder(tmp_path, folder, data):
    names = [f"train/patient{n}/view1.jpg" for n in range(4)]
    text = table(
        "Path,Sex,Edema", [(f"chest-small/{x}", "Male", f"{n % 2}.0") for n, x in enumerate(names)]
    )
    dataset = read(
        lay(tmp_path / folder, *names, **{"train.csv": text}) / data, label_column="Edema"
    )
    assert (dataset.names, dataset.classes) == (names, ["0", "1"])


def test_records_are_found_by_absolute_paths_without_suffix(tmp_path):
    lay(tmp_path, "db/101.hea", "db/106.hea")
    text = table("record,split", [(tmp_path / "db/101", "train"), (tmp_path / "db/106", "test")])
    dataset = read(lay(tmp_path / "work", **{"r.csv": text}) / "r.csv")
    assert dataset.holds_records
    assert said(dataset) == {"101.hea": ("train",), "106.hea": ("test",)}


@pytest.mark.parametrize("data", ["", "t.csv"])
def test_a_patterns_groups_add_to_a_tables(tmp_path, data):
    names = [f"img/patient{n // 2}_{n % 2}.jpg" for n in range(6)]
    rows = [(name, "ab"[n % 2], f"g{n // 3}") for n, name in enumerate(names)]
    lay(tmp_path, *names, **{"t.csv": table("path,label,group", rows)})
    dataset = read(tmp_path / data, pattern=r"(?P<group>patient\d+)")
    assert [dataset.examples[5].columns[name] for name in dataset.group_columns] == [
        "g1",
        "patient2",
    ]
    with pytest.raises(SortalError, match="not a regular expression"):
        read(tmp_path / data, pattern="(nonsense")


@pytest.mark.parametrize("part", ["", "train/"])
@pytest.mark.parametrize("again", ["pets", "archive/pets"])
def test_a_download_that_holds_itself_again(tmp_path, part, again):
    names = [part + name for name in PETS]
    dataset = read(lay(tmp_path, *names, *(f"{again}/{name}" for name in names)))
    assert (dataset.names, dataset.classes) == (names, ["cat", "dog"])
    assert ["repeats" in why for why in dataset.account.left_out.values()] == [True] * 6


def test_a_folder_with_more_of_the_same_classes_is_no_class(tmp_path):
    dataset = read(lay(tmp_path, *PETS, "more/cat/a.jpg", "more/dog/b.jpg"))
    assert (len(dataset), dataset.classes) == (8, ["cat", "dog"])


def test_a_copy_of_a_folder_under_other_capitals(tmp_path):
    names = [f"{folder}/{n}.jpg" for folder in ("Images", "images") for n in "ab"]
    dataset = read(lay(tmp_path, *names, **{"t.csv": "id,label\na,x\nb,y\n"}))
    assert (len(dataset), len(dataset.account)) == (2, len(list(tmp_path.rglob("*.*"))))


def test_other_pictures_under_the_same_names_are_no_repeat(tmp_path):
    texts = {f"{top}{name}": top.ljust(5) for top in ("", "more/") for name in PETS}
    assert len(read(lay(tmp_path, **texts))) == 12


@pytest.mark.parametrize(
    "content",
    [{"a": "x", "b": ["x", "y"]}, [{"id": "a", "tags": "x"}, {"id": "b", "tags": ["x", "y"]}]],
)
def test_labels_in_json(tmp_path, content):
    dataset = read(lay(tmp_path, "jpg/a.jpg", "jpg/b.jpg", **{"t.json": json.dumps(content)}))
    assert said(dataset) == {"jpg/a.jpg": ("", "x"), "jpg/b.jpg": ("", "x", "y")}


@pytest.mark.parametrize(("folder", "cell"), [("patient{}", "patient{}"), ("{:05}", "{}")])
def test_a_table_with_a_row_for_each_folder(tmp_path, folder, cell):
    names = [f"scans/{folder.format(n // 2)}/{'lr'[n % 2]}.png" for n in range(8)]
    text = table("case,label", [(cell.format(n), "ab"[n % 2]) for n in range(4)])
    dataset = read(lay(tmp_path, *names, **{"clinic.csv": text}))
    assert said(dataset) == {name: ("", "ab"[n // 2 % 2]) for n, name in enumerate(names)}
    assert len({one.columns[dataset.group_columns[0]] for one in dataset.examples}) == 4


def test_the_column_that_matches_the_folders_labels_a_flat_test_part(tmp_path):
    names = [f"Train/{n}/a.png" for n in range(3)]
    texts = {
        "Train.csv": table("Size,Sign,Path", [(27, n, name) for n, name in enumerate(names)]),
        "Test.csv": "Size,Sign,Path\n30,2,Test/b.png\n",
    }
    assert said(read(lay(tmp_path, *names, "Test/b.png", **texts)))["Test/b.png"] == ("test", "2")


def test_a_table_about_one_folder_is_not_outvoted_by_another(tmp_path):
    text = "id,stress,rust\n1,2,0\n2,3,1\n"
    lay(tmp_path, "leaf/1.jpg", "leaf/2.jpg", "figures/plot.png", **{"t.csv": text})
    with pytest.raises(SortalError, match="--label-column"):
        read(tmp_path)
    assert read(lay(tmp_path, **{"t.csv": "id,label\n1,a\n2,b\n"})).classes == ["a", "b"]


def test_boxes_for_a_few_pictures_do_not_mix_with_labels_for_all(tmp_path):
    texts = {
        "boxes.csv": "image,label,x1,y1,x2,y2\na.png,spot,0,0,9,9\n",
        "labels.csv": "image,label\na.png,ill\nb.png,well\n",
    }
    dataset = read(lay(tmp_path, "a.png", "b.png", **texts))
    assert (dataset.classes, list(dataset.account.left_out)) == (["ill", "well"], ["boxes.csv"])


def test_a_given_table_names_what_it_passes_over(tmp_path):
    texts = {"train.csv": "path,label\nimg/a.jpg,x\n", "test.csv": "path,label\nimg/b.jpg,x\n"}
    account = read(lay(tmp_path, "img/a.jpg", "img/b.jpg", **texts) / "train.csv").account
    assert (set(account.used), set(account.left_out)) == (
        {"train.csv", "img/a.jpg"},
        {"test.csv", "img/b.jpg"},
    )


def test_a_table_among_the_signal_files_that_it_names(tmp_path):
    texts = {f"r{n}.csv": "1\n5\n2\n4\n3\n" for n in range(4)}
    dataset = read(
        lay(
            tmp_path, **texts, **{"index.csv": table("file,label", zip(texts, "abab", strict=True))}
        )
    )
    assert (dataset.kind, dataset.classes, len(dataset)) == ("signal", ["a", "b"], 4)


def test_a_few_samples_beside_the_data_are_no_class(tmp_path):
    names = [f"Dataset/{n % 2}/{n}.jpg" for n in range(12)]
    assert read(lay(tmp_path, *names, "Examples/1.jpg")).classes == ["0", "1"]


def test_a_flat_png_beside_its_photo_is_its_mask(tmp_path):
    for seed, folder in enumerate(("crack", "free")):
        (tmp_path / folder).mkdir()
        texture(seed).save(tmp_path / folder / "1.jpg")
        Image.new("L", (96, 96)).save(tmp_path / folder / "1.png")
    assert [one.mask for one in read(tmp_path).examples] == sorted(tmp_path.rglob("*.png"))


def test_own_labels_for_one_box_keep_the_pictures_other_boxes(tmp_path):
    texts = {
        "boxes.csv": "a.jpg,0,0,9,9,cat\na.jpg,9,9,20,20,dog\n",
        "sortal-labels.csv": "path,label,left,top,right,bottom\na.jpg,dog,0,0,9,9\n",
    }
    assert [one.labels for one in read(lay(tmp_path, "a.jpg", **texts)).examples] == [("dog",)] * 2
