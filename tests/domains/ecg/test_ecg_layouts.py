"""PhysioNet's challenge sets and PTB-XL."""

import csv

import numpy as np
import pytest
from scipy.io import savemat

import sortal
from sortal.core.data.options import DataOptions
from sortal.core.data.read import cut_up, read_dataset


def write_mat(folder, name, comments="", first="{} 2 250 500"):
    folder.mkdir(parents=True, exist_ok=True)
    values = np.random.default_rng(list(name.encode())).integers(-900, 900, (2, 500), "int16")
    savemat(folder / f"{name}.mat", {"val": values}, format="4")
    leads = "".join(f"{name}.mat 16+24 1000/mv 16 0 0 0 0 {lead}\n" for lead in ("I", "aVR"))
    (folder / f"{name}.hea").write_text(f"{first.format(name)}\n{leads}{comments}")


def read(data, **options):
    return read_dataset(data, DataOptions(**options))


def labels_of(dataset):
    return [one.labels for one in dataset.examples]


@pytest.fixture
def challenge(tmp_path):
    for n, codes in enumerate(["164889003,59118001", "426783006", "Unknown", "59118001"]):
        folder = tmp_path / "training" / ("cpsc_2018/g1", "georgia/g2")[n // 2]
        write_mat(folder, f"E{n}", f"# Age: 6{n}\n# Sex: {'MF'[n % 2]}\n# Dx: {codes}\n")
    return tmp_path


def test_diagnoses_come_from_the_headers(challenge):
    dataset = read(challenge)
    assert labels_of(dataset) == [("164889003", "59118001"), ("426783006",), (), ("59118001",)]
    assert dataset.examples[1].columns["age"] == "61"
    assert (len(dataset.account.used), dataset.account.left_out) == (8, {})
    assert read(challenge, label_column="sex").classes == ["F", "M"]
    assert "426783006" in str(sortal.inspect(challenge, label_column="Dx"))


@pytest.mark.parametrize(
    "table",
    [
        "Dx,SNOMEDCTCode,Abbreviation\nsinus rhythm,426783006,NSR\n",
        "Acronym Name,Full Name,Snomed_CT\nSR,sinus rhythm,426783006\n",
    ],
)
def test_the_makers_table_names_the_codes(challenge, table):
    (challenge / "codes.csv").write_text(table)
    dataset = read(challenge)
    assert dataset.classes == ["59118001", "164889003", "sinus rhythm"]
    assert "codes.csv" in dataset.account.used


def test_class_folders_that_disagree_with_the_headers_stop_the_run(tmp_path):
    for n in range(4):
        write_mat(tmp_path / ("young", "old")[n // 2], f"E{n}", f"#Dx: {n % 2 + 100}\n")
    with pytest.raises(sortal.SortalError, match="--layout wfdb-comments"):
        read(tmp_path)
    assert read(tmp_path, layout="folders").classes == ["old", "young"]


@pytest.mark.parametrize(
    "first", ["{} 2 250 500 2016-11-30 23:01:02", "#Made up\n{}.mat 2 250 500 05-May-2020 14:50:55"]
)
def test_the_challenges_first_lines_are_read_quietly(tmp_path, first, recwarn):
    for n in range(3):
        write_mat(tmp_path / "odd/B00", f"B{n}", first=first)
    write_mat(tmp_path / "plain", "B0")
    (tmp_path / "odd/REFERENCE.csv").write_text("B00/B0,N\nB00/B1,~\nB00/B2,A\n")
    odd, plain = (
        cut_up(read(tmp_path / name), DataOptions(unit="record"), None) for name in ("odd", "plain")
    )
    assert labels_of(odd) == [("N",), ("~",), ("A",)]
    np.testing.assert_array_equal(odd.examples[0].source.samples, plain.examples[0].source.samples)
    assert not [one for one in recwarn if one.category is UserWarning]


@pytest.fixture
def ptbxl(tmp_path):
    stated = [
        {"NORM": 80.0, "SR": 0.0},
        {"ASMI": 15.0, "ILMI": 100.0, "LVH": 0.0, "AFIB": 0.0},
        {"SR": 0.0},
        {"LVH": 50.0},
    ]
    rows = [
        ("ecg_id", "patient_id", "sex", "scp_codes", "strat_fold", "filename_lr", "filename_hr")
    ]
    for n, (codes, fold) in enumerate(zip(stated, (10, 8, 9, 10), strict=True)):
        paths = [f"records{rate}/0{n // 2}000/0000{n}_{r}r" for rate, r in ((100, "l"), (500, "h"))]
        for path in paths:
            write_mat((tmp_path / path).parent, path[-8:])
        rows.append((n, f"{70 + n}.0", n % 2, codes, fold, *paths))
    with (tmp_path / "ptbxl_database.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    (tmp_path / "scp_statements.csv").write_text(
        ",description,diagnostic,form,rhythm,diagnostic_class,diagnostic_subclass\n"
        "NORM,normal,1.0,,,NORM,NORM\nASMI,a,1.0,,,MI,AMI\nILMI,i,1.0,,,MI,IMI\n"
        "LVH,l,1.0,,,HYP,LVH\nSR,s,,,1.0,,\nAFIB,f,,,1.0,,\n"
    )
    return tmp_path


@pytest.mark.parametrize("given", ["", "ptbxl_database.csv"])
def test_ptbxl_has_its_makers_classes_and_split(ptbxl, given):
    dataset = read(ptbxl / given)
    assert labels_of(dataset) == [("NORM",), ("HYP", "MI"), (), ("HYP",)]
    assert dataset.parts.tolist() == ["test", "train", "val", "test"]
    assert dataset.group_columns == ("patient_id",)
    assert all(name.startswith("records100") for name in dataset.names)
    assert "scp_statements.csv" in dataset.account.used


def test_ptbxl_has_other_tasks_and_a_higher_rate(ptbxl):
    assert labels_of(read(ptbxl, label_column="rhythm")) == [("SR",), ("AFIB",), ("SR",), ()]
    assert read(ptbxl, label_column="diagnostic_subclass").classes == ["AMI", "IMI", "LVH", "NORM"]
    assert all(name.startswith("records500") for name in read(ptbxl, rate=250).names)


def test_a_part_of_ptbxl_is_read_as_far_as_it_goes(ptbxl):
    for path in [ptbxl / "scp_statements.csv", *ptbxl.rglob("*_lr.*")]:
        path.unlink()
    table = ptbxl / "ptbxl_database.csv"
    table.write_text(table.read_text().replace(",10,", ",1,", 1))
    dataset = read(ptbxl)
    assert not dataset.scored_part
    assert dataset.examples[0].labels == ("NORM", "SR")
    assert dataset.names[0] == "records500/00000/00000_hr.hea"
