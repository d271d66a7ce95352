import pytest
from laying_out import lay, read, said

from sortal import SortalError


@pytest.mark.parametrize(
    "line",
    ["{0} {1}", "{0}\t{1}", "{0}, {1}, 7", "./{0} {1}\r", "{2}\t{1}\t{0}", "/home/me/{0} {1}"],
)
def test_a_list_for_each_part(tmp_path, line):
    names = [f"jpg/my photo {n}.jpg" for n in range(6)]
    lines = [line.format(name, n % 2, n) for n, name in enumerate(names)]
    texts = {
        "train_list.txt": "\n".join(lines[:4]),
        "val_list.txt": "\n".join(lines[4:]),
        "label_list.txt": "0 wild rose\n1 daisy\n",
    }
    dataset = read(lay(tmp_path, *names, **texts))
    assert said(dataset) == {
        name: ("train" if n < 4 else "val", ["wild rose", "daisy"][n % 2])
        for n, name in enumerate(names)
    }
    assert not dataset.account.left_out
    assert read(tmp_path / "train_list.txt").parts.tolist() == dataset.parts.tolist()


def test_a_list_beside_val(tmp_path):
    text = {
        "val/val_annotations.txt": "val_0.JPEG\tn02\t0\t32\t44\t62\nval_1.JPEG\tn01\t5\t3\t9\t9\n"
    }
    text["train/n01/n01_boxes.txt"] = "n01_0.JPEG\t0\t10\t63\t58\n"
    names = ["train/n01/images/n01_0.JPEG", "train/n02/images/n02_0.JPEG"]
    dataset = read(lay(tmp_path, *names, "val/images/val_0.JPEG", "val/images/val_1.JPEG", **text))
    assert said(dataset) == {
        names[0]: ("train", "n01"),
        names[1]: ("train", "n02"),
        "val/images/val_0.JPEG": ("val", "n02"),
        "val/images/val_1.JPEG": ("val", "n01"),
    }


def test_numbers_beside_named_folders_need_their_names(tmp_path):
    names = ["train/cat/1.jpg", "train/dog/2.jpg", "val/a1.jpg", "val/a2.jpg"]
    lay(tmp_path, *names, **{"val.txt": "a1.jpg 1\na2.jpg 0\n"})
    with pytest.raises(SortalError, match=r"classes\.txt"):
        read(tmp_path)
    dataset = read(lay(tmp_path, **{"classes.txt": "cat\ndog\n"}))
    assert (len(dataset), said(dataset)["val/a1.jpg"]) == (4, ("val", "dog"))


def test_food_101(tmp_path):
    names = [f"images/{dish}/{n}.jpg" for n, dish in enumerate(["pie", "soup"] * 2)]
    texts = {
        "meta/train.txt": "pie/0\nsoup/1\n",
        "meta/test.txt": "pie/2\nsoup/3\n",
        "meta/classes.txt": "pie\nsoup\n",
    }
    assert sorted(said(read(lay(tmp_path, *names, **texts))).values()) == [
        (part, dish) for part in ("test", "train") for dish in ("pie", "soup")
    ]


def test_cub(tmp_path):
    names = ["001.Auk/a.jpg", "001.Auk/b.jpg", "002.Tern/c.jpg", "002.Tern/d.jpg"]
    texts = {
        "images.txt": "".join(f"{n} {name}\n" for n, name in enumerate(names, 1)),
        "image_class_labels.txt": "1 1\n2 1\n3 2\n4 2\n",
        "train_test_split.txt": "1 0\n2 1\n3 1\n4 0\n",
        "bounding_boxes.txt": "".join(f"{n} 60.0 2{n}.0 325.0 304.0\n" for n in range(1, 5)),
        "classes.txt": "1 001.Auk\n2 002.Tern\n",
    }
    dataset = read(lay(tmp_path, *(f"images/{name}" for name in names), **texts))
    assert list(said(dataset).values()) == [
        ("test", "001.Auk"),
        ("train", "001.Auk"),
        ("train", "002.Tern"),
        ("test", "002.Tern"),
    ]


def test_oxford_pets(tmp_path):
    stems = ["Bengal_1", "great_dane_1", "Bengal_2", "great_dane_2"]
    lines = [f"{stem} {n % 2 + 1} {n % 2 + 1} 1\n" for n, stem in enumerate(stems)]
    texts = {
        "annotations/list.txt": "#Image CLASS-ID SPECIES BREED ID\n" + "".join(lines),
        "annotations/trainval.txt": "".join(lines[:2]),
        "annotations/test.txt": "".join(lines[2:]),
    }
    files = [
        form.format(stem)
        for stem in stems
        for form in ("images/{}.jpg", "annotations/trimaps/{}.png")
    ]
    assert said(read(lay(tmp_path, *files, **texts))) == {
        f"images/{stem}.jpg": ("train" if n < 2 else "test", stem[:-2])
        for n, stem in enumerate(stems)
    }


def test_classes_that_lie_below_the_first_folders(tmp_path):
    kinds = ["Fruit/Apple/Gala", "Fruit/Kiwi", "Packages/Milk"]
    for part in ("train", "test"):
        lines = [f"{part}/{kind}/1.jpg, {n}, {n // 2}" for n, kind in enumerate(kinds)]
        lay(tmp_path, *(line.split(",")[0] for line in lines), **{f"{part}.txt": "\n".join(lines)})
    assert read(tmp_path).classes == ["Gala", "Kiwi", "Milk"]


def test_lists_give_parts_to_a_tables_labels(tmp_path):
    texts = {
        "entries.csv": "image,label\na.png,x\nb.png,y\nc.png,x\n",
        "train_list.txt": "a.png\nb.png\n",
        "test_list.txt": "c.png\n",
    }
    dataset = read(lay(tmp_path, "images/a.png", "images/b.png", "images/c.png", **texts))
    assert list(said(dataset).values()) == [("train", "x"), ("train", "y"), ("test", "x")]
    assert not dataset.account.left_out


def test_several_ways_to_split_are_not_mixed(tmp_path):
    one, other = "a/1.jpg\nb/1.jpg\n", "a/2.jpg\nb/2.jpg\n"
    texts = {"train1.txt": one, "test1.txt": other, "train2.txt": other, "test2.txt": one}
    dataset = read(lay(tmp_path, *(one + other).split(), **texts))
    assert (len(dataset), dataset.scored_part) == (4, "")
    assert "more than one part" in dataset.notes[0]


def test_numbered_class_names_are_no_list_of_numbered_pictures(tmp_path):
    names = [f"{kind}/{n}.jpg" for n, kind in enumerate(["cat", "dog"] * 2)]
    dataset = read(lay(tmp_path, *names, **{"classes.txt": "0 dog\n1 cat\n"}))
    assert said(dataset) == {name: ("", name[:3]) for name in names}


def test_words_around_the_file(tmp_path):
    text = "7 a.png positive cohen\n8 b.png negative rsna\n"
    dataset = read(lay(tmp_path, "train/a.png", "train/b.png", **{"train.txt": text}))
    assert dataset.classes == ["negative", "positive"]


def test_celeba(tmp_path):
    texts = {
        "list_attr.txt": "3\nBald Male\n1.jpg -1  1\n2.jpg  1  1\n3.jpg  1 -1\n",
        "list_eval_partition.txt": "1.jpg 0\n2.jpg 1\n3.jpg 2\n",
    }
    assert list(
        said(read(lay(tmp_path, "img/1.jpg", "img/2.jpg", "img/3.jpg", **texts))).values()
    ) == [("train", "Male"), ("val", "Bald", "Male"), ("test", "Bald")]
