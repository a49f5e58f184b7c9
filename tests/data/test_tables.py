import csv

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densenet_keras.data import load_dataset
from densenet_keras.errors import InputError
from tests.data.layouts import contents, kinds, write_images

FILES = [f"images/{number}.png" for number in range(1, 7)]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("table"), *FILES)


def load(root, text, /, name="labels.csv", **options):
    (root / name).write_text(text, encoding="utf-8")
    return load_dataset(root / name, **options)


def labels_of(data, root):
    return [value.removeprefix("train: ") for value in contents(data, root).values()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file,animal\n1.png,cat\n2.png,dog", ["cat", "dog"]),
        ("1.png,cat\n2.png,dog", ["cat", "dog"]),
        ("id,label\n1,1.0\n2,2\n3,1", ["1", "2", "1"]),
        (",label\n1.png,NA\n2.png,None", ["NA", "None"]),
        (",file,class\n1,3.png,a\n2,4.png,b", ["a", "b"]),
        ("name,path,label\n1.png,images/1.png,a\n2.png,images/2.png,b", ["a", "b"]),
        ("file,label\n1.png,a\n1.png,a\nfile,label\n2.png,b", ["a", "b"]),
        ('file,label\n1.png,"apple, ripe"\n2.png,"apple, raw"', ["apple, ripe", "apple, raw"]),
        ("file,tags\n1.png,sea|sky\n2.png,sea\n3.png,", ["sea+sky", "sea", ""]),
        ("file;tags\n1.png;sea, sky\n2.png;sea", ["sea+sky", "sea"]),
        ("file,tags\n1.png,\"['a', 'b']\"\n2.png,[]", ["a+b", ""]),
        ("file,sky,sea\n1.png,1,1\n2.png,0,1.0\n3.png,0,0", ["sea+sky", "sea", ""]),
        ("file,a,b,notes\n1.png,x,x,blurry\n2.png,,x,", ["a+b", "b"]),
        ("file,a,b\n1.png,TRUE,FALSE\n2.png,FALSE,TRUE", ["a", "b"]),
        ("id,a,b\n1.0,1E+00,1.000e+00\n2.0,0.000e+00,1.000e+00", ["a+b", "b"]),
        (
            "file,label\n1.png,Cat.\n2.png,cat\n3.png,cat\n4.png,A\n5.png,a",
            [*["cat"] * 3, "A", "a"],
        ),
        ("file,sick\n1.png,0\n2.png,1", ["0", "1"]),
    ],
)
def test_readings(root, text, expected):
    data = load(root, text)
    assert labels_of(data, root) == expected
    assert data.multi_label == any("+" in labels for labels in expected)
    assert data.problems == []


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        (
            "file,colour,shape\n1.png,red,box\n2.png,blue,ball",
            '--label-column.*"colour", "shape"',
            {"label_column": "Shape"},
            ["box", "ball"],
        ),
        (
            "file,kind,a,b\n1.png,p,1,1\n2.png,p,0,1\n3.png,q,1,0",
            "--label-column, with commas",
            {"label_column": "a,b"},
            ["a+b", "b", "a"],
        ),
        (
            "left,right,label\n1.png,3.png,a\n2.png,4.png,b",
            '--image-column.*"left", "right"',
            {"image_column": "right"},
            ["a", "b"],
        ),
        (
            "file,label\n1.png,a\n2.png,a|b\n3.png,c|d\n4.png,e|f",
            "--label-separator",
            {"label_separator": "none"},
            ["a", "a|b", "c|d", "e|f"],
        ),
    ],
)
def test_two_readings_are_settled_by_the_option_named(root, text, message, options, expected):
    with pytest.raises(InputError, match=message):
        load(root, text)
    assert labels_of(load(root, text, **options), root) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("file\n1.png\n2.png", {}, "no column of labels"),
        ("file,label\nx.png,a\ny.png,b", {}, "No column.*--root"),
        ("file,label\n1.png,a\n2.png,b", {"group_column": "who"}, 'no column called "who"'),
        ("file,a,b\n1.png,1,0\n2.png,-1,1", {}, 'row 3: "a" holds "-1"'),
        ("file,tags\n1.png,a\n2.png,a,b\n3.png,b", {}, "row 3 has more cells"),
        ("file,label,split\n1.png,a,train\n2.png,b,spare", {}, 'row 3: "spare".*not a split'),
    ],
)
def test_refusals(root, text, options, message):
    with pytest.raises(InputError, match=message):
        load(root, text, **options)


def test_files_that_are_not_what_they_claim(root):
    (root / "latin.csv").write_bytes("file,label\n1.png,café".encode("latin-1"))
    with pytest.raises(InputError, match="CSV UTF-8"):
        load_dataset(root / "latin.csv")
    with pytest.raises(InputError, match="cannot be read as a table"):
        load(root, "file,label", "text.xlsx")


def test_a_separator_can_be_given(root):
    data = load(root, "file,tags\n1.png,a b\n2.png,c", label_separator=" ")
    assert labels_of(data, root) == ["a+b", "c"]


def test_missing_files_and_labels_are_reported(root):
    data = load(root, "file,label\ngone.png,z\n1.png,a\n2.png,\n3.png,b\nother/4.png,b")
    assert (data.class_names, len(data.train)) == (["a", "b"], 2)
    assert kinds(data) == [("2.png", "unlabelled"), ("4.png", "missing"), ("gone.png", "missing")]
    assert "row 2: gone.png does not exist" in data.problems[0].message


def test_a_line_of_totals_is_only_a_row_without_a_file(root):
    data = load(root, "file,a,b\n1.png,1,1\n2.png,1,0\nTotal,2,1")
    assert (labels_of(data, root), kinds(data)) == (["a+b", "a"], [("Total", "missing")])


def test_splits_and_groups_come_from_columns(root):
    text = "file,who,kind,set\n1.png,p,a,Train\n2.png,q,b,val\n3.png,q,a,test\n4.png,,b,train"
    data = load(root, text, group_column="who")
    assert list(contents(data, root).values()) == [
        "train: a",
        "train: b",
        "validation: b",
        "test: a",
    ]
    assert data.train.groups == ["p", None]


def test_names_that_repeat_between_folders(tmp_path):
    write_images(tmp_path, "train_images/1.png", "train_images/2.png")
    write_images(tmp_path, "test_images/1.png", "test_images/2.png", "test_images/3.png")
    text = "id,label\n1,a\n2,b\n3,b"
    data = load(tmp_path, text, "train.csv")
    assert list(contents(data, tmp_path)) == ["train_images/1.png", "train_images/2.png"]
    assert kinds(data) == [("3", "missing")]
    with pytest.raises(InputError, match=r"could be any of.*--root"):
        load(tmp_path, text)
    assert len(load(tmp_path, text, root=tmp_path / "test_images").train) == 3


def test_a_row_names_its_own_folder(tmp_path):
    write_images(tmp_path, "cat/1.png", "dog/1.png", "dog/2.png")
    data = load(tmp_path, "file,label\n1.png,dog\n1.png,cat\n2.png,dog")
    assert contents(data, tmp_path) == {
        "dog/1.png": "train: dog",
        "cat/1.png": "train: cat",
        "dog/2.png": "train: dog",
    }


def test_a_dict_of_tables(root):
    load(root, "file,tags\n1.png,a|b\n2.png,a", "one.csv")
    load(root, "file,tags\n3.png,b\n4.png,", "two.csv")
    data = load_dataset({"train": root / "one.csv", "test": root / "two.csv"})
    assert data.test.labels.tolist() == [[0, 1], [0, 0]]


PATH_FORMS = [
    "images/{}.png",
    "{}.png",
    "{}",
    "./images/{}",
    "images\\{}.PNG",
    "C:\\d\\images\\{}.png",
]
TAGS = ["sea", "blue sky", "森"]


@settings(max_examples=200)
@given(
    more=st.lists(st.sets(st.sampled_from(TAGS)), min_size=2, max_size=2),
    marks=st.sampled_from(["|", ",", ";", ", ", "columns", "single"]),
    path_form=st.sampled_from(PATH_FORMS),
    kind=st.sampled_from([",", ";", "\t", "xlsx"]),
    title=st.sampled_from([[], [["My photos"]], [["Exported 2024", "by Ann"], []]]),
    habits=st.sets(st.sampled_from(["bom", "gaps", "notes", "index", "spaces", "quotes", "swap"])),
)
def test_any_way_of_writing_a_table_reads_the_same(
    root, more, marks, path_form, kind, title, habits
):
    tags = [{tag} for tag in TAGS]
    tags += tags if marks == "single" else [set(TAGS), *more]
    rows = [["Image", *(TAGS if marks == "columns" else ["Labels"])]]
    for number, own in enumerate(tags, start=1):
        cells = (
            [int(tag in own) for tag in TAGS] if marks == "columns" else [marks.join(sorted(own))]
        )
        rows.append([path_form.format(number), *cells])
    if "swap" in habits:
        rows = [row[::-1] for row in rows]
    if "notes" in habits:
        rows = [[*row, "ok, fine" * (i % 2) if i else "Notes"] for i, row in enumerate(rows)]
    if "index" in habits:
        rows = [[i - 1 if i else "", *row] for i, row in enumerate(rows)]
    if "spaces" in habits:
        rows = [[f" {cell} " for cell in row] for row in rows]
    if "gaps" in habits:
        rows = [*rows[:3], [], *rows[3:], [""] * len(rows[0])]

    path = root / ("any.xlsx" if kind == "xlsx" else "any.csv")
    if kind == "xlsx":
        workbook = openpyxl.Workbook()
        for row in title + rows:
            workbook.active.append(row)
        workbook.save(path)
    else:
        with path.open(
            "w", encoding="utf-8-sig" if "bom" in habits else "utf-8", newline=""
        ) as file:
            quoting = csv.QUOTE_ALL if "quotes" in habits else csv.QUOTE_MINIMAL
            csv.writer(file, delimiter=kind, quoting=quoting).writerows(title + rows)

    data = load_dataset(path)
    expected = ["train: " + "+".join(sorted(own)) for own in tags]
    assert contents(data, root) == dict(zip(FILES, expected, strict=True))
    assert (data.multi_label, data.problems) == (marks != "single", [])


def test_both_scene_tables_are_the_same_data(shared_data):
    columns, lists = (load_dataset(shared_data / f"scenes/{n}.csv") for n in ("columns", "lists"))
    for data in (columns, lists):
        data.hold_out(seed=0)
    assert columns.class_names == lists.class_names
    assert columns.validation.names == lists.validation.names
    assert np.array_equal(columns.train.labels, lists.train.labels)
    held, kept = lists.validation.labels.sum(0), lists.train.labels.sum(0)
    assert held / (held + kept) == pytest.approx(0.1, abs=0.01)


def test_group_ids_ignore_case_and_blanks_are_reported(root):
    data = load(root, "file,label,who\n1.png,a,P1\n2.png,b, p1\n3.png,a,", group_column="who")
    assert data.train.groups == ["p1", "p1", None]
    assert [problem.kind for problem in data.problems] == ["no_group"]


def test_groups_from_merged_cells_are_refused(root):
    with pytest.raises(InputError, match=r"row 3 .* merged cells"):
        load(root, "file,label,who\n1.png,a,P1\n2.png,b,\n3.png,a,P2", group_column="who")
