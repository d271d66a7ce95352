import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import touch_all
from hypothesis import given, settings
from hypothesis import strategies as st

import sortal
from sortal import SortalError

PICTURE_FOLDERS = [
    "cat",
    "dog",
    "train/cat",
    "train/dog",
    "test/cat",
    "images",
    "set/cat",
    "set/dog",
    "masks",
]
OTHERS = [
    ".DS_Store",
    "__MACOSX/cat/._0.jpg",
    ".git/objects/ab",
    "README.md",
    "cat/Thumbs.db",
    "dog/a.wav",
    "dog/b.cr2",
    "x.zip",
    "run/.sortal-output",
    "run/a.jpg",
    "data.json",
    "empty.csv",
]
TABLES = ["labels.csv", "train.csv", "sortal-labels.csv", "sample_submission.csv", "val_list.txt"]


@settings(max_examples=120)
@given(
    st.lists(
        st.tuples(st.sampled_from(PICTURE_FOLDERS), st.integers(0, 3)), min_size=1, max_size=14
    ),
    st.sets(st.sampled_from(OTHERS)),
    st.sets(st.sampled_from(TABLES), max_size=3),
    st.sampled_from([None, None, "zip", "tar"]),
    st.randoms(),
)
def test_each_file_is_counted_exactly_once(pictures, others, tables, packing, random):
    with tempfile.TemporaryDirectory() as scratch:
        names = [f"{folder}/{number}.jpg" for folder, number in pictures]
        root = touch_all(Path(scratch, "data"), *names, *others)
        for table in sorted(tables):
            named = [*random.sample(names, random.randint(1, len(names))), "gone.jpg"]
            rows = [f"{name},{random.choice(['cat', 'dog', name[:3]])}" for name in named]
            (root / table).write_text("\n".join(rows if ".txt" in table else ["path,label", *rows]))
        data = shutil.make_archive(root, packing, root) if packing else root
        try:
            overview = sortal.inspect(data)
        except SortalError as refusal:
            assert "--layout" in str(refusal) or "--label-column" in str(refusal)
            overview = sortal.inspect(data, layout="folders")
    files = overview.to_dict()["files"]
    assert sorted([*files["used"], *files["litter"], *files["left_out"]]) == sorted(
        {*names, *others, *tables}
    )
    assert all(files["left_out"].values())
    examples = {name for name, role in files["used"].items() if role == "example"}
    assert examples == set(overview.dataset.names) - {"gone.jpg", "dog/b.cr2"}


@pytest.fixture
def survey(photos, tmp_path):
    root = tmp_path / "survey"
    shutil.copytree(photos, root / "images")
    rows = [
        f"{path.relative_to(root).as_posix()},{path.parent.name},p{path.stem},north"
        for path in sorted(root.rglob("*.png"))
    ]
    (root / "labels.csv").write_text("\n".join(["file,species,patient,town", *rows]))
    return touch_all(root, "call.m4a", ".DS_Store")


def test_the_account_as_text_and_as_json(survey, cli):
    status, text, _ = cli("inspect", survey)
    assert status == 0
    for words in ("60 pictures in 3 classes", "label 'species'", "group 'patient'", "'call.m4a'"):
        assert words in text
    found = json.loads(cli("inspect", survey, "--json")[1])
    assert (found["layout"], found["task"], found["problem"]) == ("table", "label", None)
    assert found["classes"] == {"blue": 20, "green": 20, "red": 20}
    assert (found["files"]["total"], found["files"]["litter"]) == (63, [".DS_Store"])


def test_train_prints_the_account_and_the_report_keeps_it(survey, cli, tmp_path):
    messages = cli("train", survey, "--out", tmp_path / "run", "--set", "size=56")[2]
    for text in (messages, (tmp_path / "run/report.html").read_text()):
        assert all(
            words in text for words in ("63 files", "call.m4a", "sound in this format", "town")
        )


def test_it_loads_no_network(photos):
    code = "import sortal, sys; print(sortal.inspect(sys.argv[1]), *sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, photos], text=True).split()
    assert not {"onnxruntime", "onnx", "sklearn", "scipy", "pyarrow", "torch"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a/1.wav", "no WAV"), ("a/1.m4a", "save it as WAV"), ("1.edf", "EDF"), ("a.7z", "unpack")],
)
@pytest.mark.parametrize("is_whole", [True, False])
def test_unsupported_files_are_named(tmp_path, name, cause, is_whole):
    touch_all(tmp_path, name)
    with pytest.raises(SortalError, match=cause) as refusal:
        sortal.inspect(tmp_path if is_whole else tmp_path / name)
    assert Path(name).name in str(refusal.value)
    assert "Check the path" not in str(refusal.value)


def test_the_suggested_command_finds_the_classes(tmp_path, cli):
    touch_all(
        tmp_path, *(f"images/{kind}_{n}.jpg" for kind in ("red_fox", "owl") for n in range(3))
    )
    command = shlex.split(sortal.inspect(tmp_path).problem.splitlines()[-1])
    assert command[:2] + command[-2:] == ["sortal", "train", "--out", "RUN"]
    found = json.loads(cli("inspect", *command[2:-2], "--json")[1])
    assert found["classes"] == {"owl": 3, "red_fox": 3}


@pytest.mark.parametrize(
    "flag", ["--label-column=x", "--split-column=x", "--leads=II", "--window=2"]
)
def test_a_flag_that_would_do_nothing_is_refused(photos, cli, tmp_path, flag):
    for command in (["inspect"], ["train", "--out", tmp_path / "run"]):
        status, _, message = cli(*command, photos, flag)
        assert (status, flag.partition("=")[0] in message) == (2, True)


def test_several_sets_of_signals_are_not_mixed_up(shared_data):
    with pytest.raises(SortalError, match="several sets"):
        sortal.inspect(shared_data / "ucr")


def test_a_training_part_of_one_class_is_named(tmp_path):
    touch_all(tmp_path, "train/good/1.png", "test/good/2.png", "test/bent/3.png")
    assert "--split groups" in sortal.inspect(tmp_path).problem
