import csv
import dataclasses
import inspect
import itertools
import json
import sys
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st
from typer.main import get_command

from densenet_keras.cli import app
from densenet_keras.data import load_dataset
from densenet_keras.data.options import DataOptions, flag
from densenet_keras.errors import InputError
from densenet_keras.images import read_pixels
from tests.data.layouts import contents, kinds, noise, write_images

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
        ("file,sick\n1.png,x\n2.png,", ["1", "0"]),
        ("file,mood\n1.png,-1\n2.png,0\n3.png,1", ["-1", "0", "1"]),
        ("file,a,b\n1.png,1,-1\n2.png,1,1\n3.png,-1,-1", ["a", "a+b", ""]),
        ("file,a,b\n1.png,1e0,\N{MINUS SIGN}1.0\n2.png,+1,1\n3.png,(1.00),1", ["a", "a+b", "b"]),
        ("file,is_valid\n1.png,0\n2.png,1", ["0", "1"]),
        ("file,cat,train,bus\n1.png,1,1,0\n2.png,0,0,1", ["cat+train", "bus"]),
        ("file,cat,person\n1.png,1,1\n2.png,0,1\n3.png,1,0", ["cat+person", "person", "cat"]),
        ("file,class_id,site\n1.png,7,n\n2.png,8,n\n3.png,7,s", ["7", "8", "7"]),
        ("file,class_id,species\n1.png,7,ash\n2.png,8,oak\n3.png,7,ash", ["ash", "oak", "ash"]),
        ("file,Label,ClassName\n1.png,7,ash\n2.png,8,oak", ["ash", "oak"]),
        ("file,individual_id\n1.png,w1\n2.png,w2\n3.png,w1", ["w1", "w2", "w1"]),
        ("file,labels\n1.png,red oak\n2.png,oak\n3.png,elm", ["red oak", "oak", "elm"]),
        ("file,labels\n1.png,a b\n2.png,a\n3.png,b", ["a+b", "a", "b"]),
        ("file,Target\n1.png,16 0\n2.png,7 1 2\n3.png,5", ["0+16", "1+2+7", "5"]),
        ("file,tags\n1.png,haze wood\n2.png,farm sun wood", ["haze+wood", "farm+sun+wood"]),
        ("file,label\n1.png,['a' 'b c']\n2.png,[a]", ["a+b c", "a"]),
        ("file,label\n1.png,['a']\n2.png,['b']", ["a", "b"]),
        ('file\tlabel\n1.png\t{"choices": ["a", "b"]}\n2.png\ta', ["a+b", "a"]),
        ('file\tlabel\n1.png\t{"a": true, "b": false}\n2.png\t{"a": 1, "b": 1}', ["a", "a+b"]),
        ('file\tlabel\n1.png\t[{"x": 4, "class": "a"}]\n2.png\t[{"class": "b"}]', ["a", "b"]),
        ("1.png\t0,1,1\n2.png\t1,0,0", ["1+2", "0"]),
        ("file,label\n1.png,a\n1.png,b\n2.png,a\n2.png,c\n3.png,c", ["a+b", "a+c", "c"]),
        ("file,class,xmin\n1.png,a,11\n1.png,b,25\n2.png,a,7", ["a+b", "a"]),
        (
            "id,LabelName,Confidence\n1,a,1\n1,b,1\n2,a,0\n2,b,1\n3,a,0",
            ["a+b", "b", ""],
        ),
        ("images/1.png 0\nimages/2.png 1", ["0", "1"]),
        (
            "# file class\n1 Boeing 707\n2 Spitfire\n3 Boeing 707",
            ["Boeing 707", "Spitfire", "Boeing 707"],
        ),
        ("1.png red oak\n2.png white oak", ["red oak", "white oak"]),
        ("1.png 3 5\n2.png 4", ["3+5", "4"]),
        ('"file" "label"\n"1.png" "red oak"\n"2.png" "elm"', ["red oak", "elm"]),
        ("file label site\n1.png a n\n2.png b s", ["a", "b"]),
        ("a,b\n1.png,1,1\n2.png,0,1", ["a+b", "b"]),
        ("url,label\nhttps://example.org/images/1.png,a\nold/images/2.png,b", ["a", "b"]),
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
        (
            "file,label\n1.png,orange\n2.png,juice\n3.png,orange juice",
            "--label-separator ' '",
            {"label_separator": "none"},
            ["orange", "juice", "orange juice"],
        ),
        (
            "file,label,rater\n1.png,a,ann\n1.png,b,bo\n2.png,a,ann\n2.png,c,bo",
            r"different rows.*--label-separator '\|'",
            {"label_separator": "|"},
            ["a+b", "a+c"],
        ),
        (
            "file,a,b\n1.png,1,0\n2.png,-1,1",
            'row 3: "a" holds "-1".*--uncertain',
            {"uncertain": "yes"},
            ["a", "a+b"],
        ),
        (
            "file,fluid\n1.png,1.0\n2.png,\n3.png,-1.0\n4.png,0.0",
            "--uncertain",
            {"uncertain": "ignore"},
            ["1", "0", "0"],
        ),
        (
            "file,label,usage\n1.png,a,Training\n2.png,b,Spare",
            "--split-column none",
            {"split_column": "none"},
            ["a", "b"],
        ),
        (
            "file,label,is_valid\n1.png,a,1\n2.png,b,1\n3.png,b,0",
            "true of most rows",
            {"split_column": "none"},
            ["a", "b", "b"],
        ),
        (
            "file,label,study_id\n1.png,a,1\n2.png,b,1\n3.png,b,2",
            "--group-column 'study_id'",
            {"group_column": "none"},
            ["a", "b", "b"],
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
        ("file,label", {}, "no rows below its header"),
        ("file,split\n1.png,train\n2.png,test", {}, "no column that looks like labels"),
        ("file\n1.png\n2.png", {}, "no column of labels"),
        ("file,label\nx.png,a\ny.png,b", {}, "No column.*--root"),
        ("file,label\n1.png,a\n2.png,b", {"group_column": "who"}, 'no column called "who"'),
        ("file,a,b\n1.png,1,0\n2.png,2,1", {"label_column": "a,b"}, 'row 3: "a" holds "2"'),
        ('file\tlabel\n1.png\t{"p": "a", "q": "b"}\n2.png\ta', {}, "row 2: it is unclear"),
        ("file,label\n1.png,a", {"uncertain": "maybe"}, "Give no, yes or ignore"),
        ("file,label\n1.png,a", {"label_pattern": "a"}, "no round brackets"),
        ("file,label\n1.png,a", {"group_pattern": "(a"}, "not a regular expression"),
        ("file,label\n1.png,a\n2.png,b", {"exclude": "*.png"}, "leaves out every image"),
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


@settings(max_examples=60)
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
    assert columns.class_names == lists.class_names
    assert columns.train.names == lists.train.names
    assert np.array_equal(columns.train.labels, lists.train.labels)


@pytest.mark.slow
def test_a_tenth_of_each_scene_label_is_held_out(shared_data):
    splits = load_dataset(shared_data / "scenes/lists.csv").prepare()
    held, kept = splits.validation.labels.sum(0), splits.train.labels.sum(0)
    assert held / (held + kept) == pytest.approx(0.1, abs=0.01)


def test_group_ids_ignore_case_and_blanks_are_reported(root):
    data = load(root, "file,label,who\n1.png,a,P1\n2.png,b, p1\n3.png,a,", group_column="who")
    assert data.train.groups == ["p1", "p1", None]
    assert [problem.kind for problem in data.problems] == ["no_group"]


def test_groups_from_merged_cells_are_refused(root):
    with pytest.raises(InputError, match=r"row 3 .* merged cells"):
        load(root, "file,label,who\n1.png,a,P1\n2.png,b,\n3.png,a,P2", group_column="who")


@pytest.mark.parametrize(
    ("title", "cells", "expected"),
    [
        ("is_valid", "False False True False", "train train validation train"),
        ("is_training_image", "1 1 0 0", "train train test test"),
        ("test", "0 0 0 1", "train train train test"),
        ("Usage", "Training Training PublicTest PrivateTest", "train train test test"),
        ("stage 2", "trainval train dev testing", "train train validation test"),
        ("dataset", "vienna vienna sydney sydney", "train train train train"),
        ("fold", "0 1 2 0", "train train train train"),
    ],
)
def test_split_columns(root, title, cells, expected):
    rows = [f"{i + 1}.png,{'ab'[i % 2]},{cell}" for i, cell in enumerate(cells.split())]
    found = contents(load(root, "\n".join([f"file,label,{title}", *rows])), root)
    assert [found[file].partition(":")[0] for file in FILES[:4]] == expected.split()


def test_split_folders_count_unless_they_are_the_classes(tmp_path):
    write_images(tmp_path, "train/1.png", "train/2.png", "test/3.png", "valid/4.png", "void/5.png")
    assert len(load(tmp_path, "file,label\n1.png,a\n2.png,b\n3.png,a").test) == 1
    assert len(load(tmp_path, "file,label\n4.png,1\n5.png,0").train) == 2


@pytest.mark.parametrize(
    ("title", "cells", "groups"),
    [
        ("patientid", "1 1 2 2 3 3", 3),
        ("Subject No.", "1 1 2 2 3 3", 3),
        ("anon_patient_id", "a a b unknown unknown c", 3),
        ("patient", "ann ann bo bo cy cy", 3),
        ("StudyInstanceUID", "1.1 1.1 1.2 1.3 1.4 1.5", 5),
        ("lesion_id,patient_id", "1,p 2,p 3,q 4,q 5,r 5,r", 3),
        ("patient_id,lesion_id", "p,1 q,2 r,3 s,4 t,5 u,5", 5),
        ("patient_id", "1 2 3 4 5 6", None),
        ("patient_id", "0 0 0 0 0 0", None),
        ("Patient Age", "40 40 50 50 60 60", None),
        ("subject", "art art law law law art", None),
        ("person_id", "7 8 7 8 7 8", None),
    ],
)
def test_a_column_that_plainly_names_a_patient_gives_the_groups(root, title, cells, groups):
    rows = [f"{i + 1}.png,{'ab'[i % 2]},{cell}" for i, cell in enumerate(cells.split())]
    text = "\n".join([f"file,label,{title}", *rows])
    data = load(root, text)
    assert data.report()["groups"] == groups
    assert ("Groups: none" in data.reading) == (groups is None)
    assert load(root, text, group_column="none").report()["groups"] is None


def test_patients_who_share_a_file_are_one_group(root):
    data = load(root, "file,label,patient\n1.png,a,p\n2.png,b,p\n3.png,a,q\n4.png,a,r\n1.png,a,q")
    first, second, third, fourth = data.train.groups
    assert first == second == third != fourth


def test_one_unmarked_row_does_not_make_a_one_hot_table_multi_label(tmp_path):
    write_images(tmp_path, *(f"{i}.png" for i in range(11)))
    rows = [f"{i}.png,{i % 2},{1 - i % 2}" for i in range(10)]
    data = load(tmp_path, "\n".join(["file,a,b", *rows, "10.png,0,0"]))
    assert (data.multi_label, kinds(data)) == (False, [("10.png", "unlabelled")])


RECORDS = [
    {"file": "1.png", "labels": ["sea", "blue sky"], "patient": "007"},
    {"file": "2.png", "labels": ["sea"], "patient": "007"},
    {"file": "3.png", "labels": [], "patient": "7"},
    {"file": "4.png", "labels": ["sea"], "patient": None},
]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "frame", "indexed frame"])
def test_tables_with_types(root, form):
    source = frame = pd.DataFrame(RECORDS)
    if form == "jsonl":
        (source := root / "t.jsonl").write_text("\n".join(map(json.dumps, RECORDS)) + "\n\n")
    elif form == "parquet":
        frame.to_parquet(source := root / "t.parquet")
    elif form == "indexed frame":
        source = frame.set_index("file")
    data = load_dataset(source, root=root)
    assert labels_of(data, root) == ["blue sky+sea", "sea", "", "sea"]
    assert data.train.groups == ["007", "007", "7", None]
    assert bool(data.locations) == ("frame" not in form)


def test_a_frame_may_hold_the_images():
    data = load_dataset(pd.DataFrame({"image": [noise(0), noise(1)], "label": [1.0, 0.0]}))
    assert data.train.labels.tolist() == [1, 0]
    assert np.array_equal(data.train.source(1), noise(1))


def test_parquet_shards_that_hold_images_and_class_names(root, tmp_path):
    features = {"label": {"names": ["ash", "oak"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    shards = {"train-00000": [0, 1], "train-00001": [1, 1], "test-00000": [0, -1]}
    for start, (name, labels) in enumerate(shards.items()):
        images = [{"bytes": (root / f).read_bytes(), "path": None} for f in FILES[2 * start :][:2]]
        shard = pa.table({"image": images, "label": labels}, metadata=metadata)
        pq.write_table(shard, tmp_path / f"{name}.parquet")
    data = load_dataset(tmp_path)
    assert data.report()["classes"] == {"ash": 2, "oak": 3}
    assert np.array_equal(read_pixels(data.test.source(0)), read_pixels(root / FILES[4]))


def test_copies_under_two_names_are_one_file(tmp_path):
    write_images(tmp_path / "a", "1.png", "2.png")
    write_images(tmp_path / "b", "1.png", "2.png")
    assert len(load(tmp_path, "id,label\n1,x\n2,y").train) == 2


@pytest.mark.parametrize("line", ["{0}/{1}/VIEW,{2}", "moved/{0}/{1}/view,{2}", "view,{2},{0},{1}"])
def test_work_grows_in_step_with_files_that_share_one_name(tmp_path, line):
    def steps(count):
        folder = tmp_path / str(count)
        rows = [(f"p{i // 2}", f"s{i % 2}", "ab"[i // 2 % 2]) for i in range(count)]
        for patient, study, _ in rows:
            (folder / patient / study).mkdir(parents=True)
            (folder / patient / study / "view.png").touch()
        calls = itertools.count()
        text = "\n".join(["file,label,one,two", *(line.format(*row) for row in rows)])
        sys.setprofile(lambda *_: next(calls))
        try:
            data = load(folder, text)
        finally:
            sys.setprofile(None)
        assert data.train.names == [str(folder / p / s / "view.png") for p, s, _ in rows]
        return next(calls)

    steps(20)  # The first time includes imports.
    assert steps(400) < 11 * steps(40)


def test_a_formatted_last_column_costs_no_memory(root):
    workbook = openpyxl.Workbook()
    workbook.active.append(["file", "label"])
    for row in range(2, 302):
        workbook.active.append([f"{row % 2 + 1}.png", "ab"[row % 2]])
        workbook.active.cell(row, 16_384).number_format = "0.00"
    workbook.save(root / "wide.xlsx")
    tracemalloc.start()
    try:
        data = load_dataset(root / "wide.xlsx")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (labels_of(data, root), peak < 10e6) == (["a", "b"], True)


def test_the_options_are_the_same_in_python_and_on_the_command_line():
    names = [field.name for field in dataclasses.fields(DataOptions)]
    assert list(inspect.signature(load_dataset).parameters)[2:] == names
    check = get_command(app).commands["check"]
    assert {flag(name) for name in names} - {p.opts[0] for p in check.params} == {"--class-names"}
    options = DataOptions(label_column=["a", "b"], exclude=["x", "y"], class_names=["a", "b"])
    assert options.arguments() == ["--label-column", "a,b", "--exclude", "x", "--exclude", "y"]
