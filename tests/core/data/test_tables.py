import csv
import io

import openpyxl
import pytest
from helpers import touch_all
from hypothesis import given
from hypothesis import strategies as st

from sortal import SortalError
from sortal.core.data.columns import read_annotations
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.data.tables import decode, make_table, read_rows
from sortal.core.files import write_csv

CLEAN = "path,label,split\nimg/007.jpg,maïs,train\nimg/b.jpg,NA,train\nimg/c.jpg,007,test\n"
EXPECTED = [
    ("img/007.jpg", ("maïs",), "train"),
    ("img/b.jpg", ("NA",), "train"),
    ("img/c.jpg", ("007",), "test"),
]


@pytest.fixture
def read(tmp_path):
    touch_all(tmp_path, "img/007.jpg", "img/b.jpg", "img/c.jpg")

    def call(content, name="labels.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        dataset = read_dataset(tmp_path / name, DataOptions(**options))
        return [(one.name, one.labels, one.part) for one in dataset.examples]

    return call


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title and footer": "Field survey, 2024\n,,\n" + CLEAN + "\nTotal: 3\n",
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "bare ids": CLEAN.replace("img/007", "7").replace("img/", "").replace(".jpg", ""),
    "another machine": CLEAN.replace("img/", "C:\\Users\\me\\img\\"),
    "other names": CLEAN.replace("path,label,split", "File Name,Class,Set").replace(
        "test", "Testing"
    ),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("img/c", "path,label,split\nimg/c"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(read, variant):
    assert read(VARIANTS[variant]) == EXPECTED


def test_a_workbook(read):
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["About this survey"])
    sheet = workbook.create_sheet()
    for row in [["FeatureSet"], [], *csv.reader(CLEAN.splitlines())]:
        sheet.append(row)
    workbook.save(saved)
    assert read(saved.getvalue(), "labels.xlsx") == EXPECTED


def test_columns_named_by_flag_and_a_table_without_header(read):
    assert read("a,b,c\nimg/b.jpg,x,y\n", path_column="a", label_column="C")[0][1] == ("y",)
    assert [labels for _, labels, _ in read("img/b.jpg,x\nimg/c.jpg,y\n")] == [("x",), ("y",)]


@pytest.mark.parametrize(
    "table",
    [
        "path,label\nimg/b.jpg,rust;blight\nimg/c.jpg,\nimg/007.jpg,Rust\n",
        "path,rust,blight\nimg/b.jpg,1,1\nimg/c.jpg,,\nimg/007.jpg,1,0\n",
    ],
)
def test_several_labels_and_blank_ones(read, table):
    assert [labels for _, labels, _ in read(table)] == [("rust", "blight"), (), ("rust",)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "empty"),
        ("path,label\n", "no rows"),
        ("path,label\nelsewhere/x.jpg,a\n", "None of the files"),
        ("path,colour,shape\nimg/b.jpg,red,round\n", "--label-column"),
        ("path,label,label\nimg/b.jpg,a,b\n", "two columns"),
        ("path;label\nimg/c.jpg;a\nimg/b.jpg;rust;blight\n", "row 3"),
        (CLEAN.replace("test", "tset"), "row 4.*'tset'"),
        (CLEAN.replace("NA", '"NA'), "line 3.*quotation"),
        (bytes(range(256)), "not text"),
    ],
)
def test_an_ambiguous_table_names_its_cause(read, table, cause):
    with pytest.raises(SortalError, match=cause):
        read(table)


def test_an_id_that_fits_two_files_is_refused(read, tmp_path):
    touch_all(tmp_path, "other/b.png")
    with pytest.raises(SortalError, match="could be any of"):
        read("id,label\nb,x\n")


cells = st.text("abé=+-@'\",;| 07잎", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=6))
def test_written_tables_read_back_and_hold_no_formula(rows):
    written = io.StringIO()
    write_csv(written, ["path", "label"], rows)
    assert [tuple(row) for _, row in read_rows(written.getvalue().encode(), "t")][1:] == rows
    for row in csv.reader(io.StringIO(written.getvalue())):
        assert not any(
            cell[0] in "=@" or (cell[0] in "+-" and not cell[1:].isdigit()) for cell in row
        )


def test_a_table_tells_its_encoding_and_the_role_of_each_column():
    rows = read_rows(
        "file,class,set,patient,x,y,w,h,âge\na.jpg,é,train,1,0,0,4,4,9\n".encode(), "t"
    )
    table = make_table("t", next(rows)[1], list(rows), rows.encoding)
    use = read_annotations(table, DataOptions(), ["file"]).use
    assert use.encoding == "utf-8"
    assert list(use.roles.values()) == ["path", "label", "split", "group", *["box"] * 4, "kept"]


@pytest.mark.parametrize("rows", [2, 12, 600])
@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ["здоровый", "ржавчина"]),
        ("cp1251", ["брак", "норма"]),
        ("cp1252", ["niño", "pájaro"]),
        ("cp1252", ["Größe", "é"]),
        ("utf-8", ["猫", "狗"]),
        ("utf-16", ["кошка", "blé"]),
    ],
)
def test_text_in_the_usual_encodings(encoding, labels, rows):
    text = "path,label\n" + "".join(f"img/{n}.jpg,{labels[n % 2]}\n" for n in range(rows))
    assert decode(text.encode(encoding), "t") == (text, encoding)
