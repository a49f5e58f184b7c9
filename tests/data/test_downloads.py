"""Small copies of well-known downloads, and of ordinary data that looks a little like them."""

import json
import shlex
import shutil
from collections import Counter

import numpy as np
import pydicom.examples
import pytest
from PIL import Image

from densenet_keras.data import load_dataset
from densenet_keras.data.options import DataOptions
from densenet_keras.data.sources.folders import read_unlabelled
from densenet_keras.errors import InputError
from tests.data.layouts import kinds, noise, write_images

TWO = ["moss", "fern"] * 3


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture
def images(here):
    """Write each pattern once for each of `labels`, as its {label} and with its {i}."""

    def write(*patterns, labels=TWO, start=0):
        numbered = list(enumerate(labels, start))
        write_images(here, *(p.format(i=i, label=own) for p in patterns for i, own in numbered))

    return write


@pytest.fixture
def masks(here):
    def write(pattern):
        for i, label in enumerate(TWO):
            file = here / pattern.format(i=i, label=label)
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.where(noise(i)[..., 0] > 127, 255, 0).astype(np.uint8)).save(file)

    return write


@pytest.fixture
def table(here):
    """Write a header, and then `line` filled in for each of `labels`."""

    def write(name, header, line, labels=TWO, start=0):
        rows = [
            line.format(i=i, label=own, odd=i % 2, even=1 - i % 2, half=i // 2)
            for i, own in enumerate(labels, start)
        ]
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_text("\n".join([header] * bool(header) + rows) + "\n")

    return write


def read(source=".", *more, **options):
    """The splits' counts by class, as "train: 3 fern, 3 moss; test: ...", and the groups."""
    data = load_dataset(source, *more, **options)
    parts = []
    for name in ("train", "validation", "test"):
        counts = Counter("+".join(example.labels) for example in getattr(data, name).examples)
        if counts:
            parts.append(f"{name}: " + ", ".join(f"{n} {c}" for c, n in sorted(counts.items())))
    groups = data.report()["groups"]
    return "; ".join(parts + [f"{groups} groups"] * bool(groups))


def suggested(option, position=0):
    """The value that the refusal of this folder offers for an option."""
    with pytest.raises(InputError, match=option) as refusal:
        load_dataset(".")
    quoted = str(refusal.value).split(f"{option} ")[1 + position]
    return shlex.split(quoted[: quoted.index("'", 1) + 1])[0]


EVEN = "train: 3 fern, 3 moss"


def test_a_competition_is_read_from_its_training_table_alone(images, table):
    images("train_images/{i}.png", "test_images/{i}.png")
    table("train.csv", "id_code,diagnosis", "{i},{label}")
    table("test.csv", "id_code", "{i}")
    table("sample_submission.csv", "id_code,diagnosis", "{i},moss")
    data = load_dataset(".")
    assert (read(), kinds(data)) == (EVEN, [("test_images", "unlabelled")])
    assert all(name.startswith("train_images") for name in data.train.names)
    assert 'the column "diagnosis" of train.csv' in data.reading


def test_the_table_beside_a_folder_labels_it_but_not_its_neighbour(images, table):
    images("train/{i}.png", "test/{i}.png")
    table("trainLabels.csv", "id,label", "{i},{label}")
    assert read("train") == read() == EVEN
    with pytest.raises(InputError, match="no class folders"):
        load_dataset("test")


@pytest.mark.parametrize("filler", ["", "0"])
def test_a_test_table_of_placeholders_is_no_test_split(images, table, filler):
    images("images/Train_{i}.png", "images/Test_{i}.png")
    table("train.csv", "image_id,rust,scab", "Train_{i},1,{odd}")
    table("test.csv", "image_id,rust,scab", f"Test_{{i}},{filler},{filler}")
    assert read() == "train: 3 rust, 3 rust+scab"


def test_a_table_for_each_split_with_the_patient_in_the_path(images, table):
    header = "Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Edema"
    for split, start in (("train", 0), ("valid", 6)):
        path = f"{split}/patient{{half}}/study{{odd}}/view1.png"
        images(*(path.format(half=i // 2, odd=i % 2) for i in range(start, start + 6)), labels="x")
        line = f"Scans-v1.0/{path},Male,4{{half}},Frontal,{{label}},{{odd}}.0,-{{odd}}.0"
        table(f"{split}.csv", header, line, ["AP", "PA", "AP"] * 2, start)
    with pytest.raises(InputError, match=r'train.csv, row 3: "Edema" holds "-1".*--uncertain'):
        load_dataset(".")
    each = "3 , 3 Edema+No Finding"
    assert read(uncertain="yes") == f"train: {each}; validation: {each}; 6 groups"
    ignoring = load_dataset("train.csv", uncertain="ignore").train
    assert [example.ignored for example in ignoring.examples] == [(), ("Edema",)] * 3
    assert ignoring.examples[1].columns["AP/PA"] == "PA"


def test_lists_give_splits_and_a_table_of_a_few_boxes_gives_nothing(images, table):
    images("images_001/images/{i}.png")
    images("images_002/images/{i}.png", start=6)
    findings = ["Mass", "Mass|Edema", "Edema"] * 4
    header = "Image Index,Finding Labels,Follow-up #,Patient ID,"
    table("Data_Entry.csv", header, "{i}.png,{label},{odd},{half},", findings)
    table("BBox_List.csv", "Image Index,Finding Label,x", "{i}.png,Mass,4{i}", "ab")
    table("train_val_list.txt", "", "{i}.png")
    table("test_list.txt", "", "{i}.png", start=6)
    each = "2 Edema, 2 Edema+Mass, 2 Mass"
    assert read() == f"train: {each}; test: {each}; 6 groups"


def test_lesions_come_from_a_second_table(images, table):
    images("Training_Input/ISIC_{i}.png")
    table("Training_GroundTruth.csv", "image,MEL,NV", "ISIC_{i},{odd}.0,{even}.0")
    table("Training_Metadata.csv", "image,site,lesion_id", "ISIC_{i},{label},L{half}", "aabbbb")
    with pytest.raises(InputError, match="--group-column 'lesion_id'"):
        load_dataset(".")  # Three ids are too few to be sure of.
    assert read(group_column="lesion_id") == "train: 3 MEL, 3 NV; 3 groups"


def test_numbered_parts_with_a_table(images, table):
    images("HAM_images_part_1/ISIC_{i}.png")
    images("HAM_images_part_2/ISIC_{i}.png", start=6)
    with pytest.raises(InputError, match="no class folders"):
        load_dataset(".")
    header = "lesion_id,image_id,dx,dx_type,age,localization"
    table("metadata.csv", header, "H{half},ISIC_{i},{label},t{odd},50,p{odd}", TWO * 2)
    table("pixels.csv", "pixel0,pixel1,label", "{i},{half},{odd}")
    assert read() == "train: 6 fern, 6 moss; 6 groups"


def test_a_numbered_partition_in_a_second_table(images, table):
    images("aligned/aligned/{i}.png")
    table("list_attr.txt", "6\nWet Tall", "{i}.png  {label}", ["1 -1", "-1  1", "1  1"] * 2)
    table("list_bbox.csv", "image_id,x_1,y_1,width", "{i}.png,9{i},7{half},22{odd}")
    table("list_eval_partition.csv", "image_id,partition", "{i}.png,{label}", "000012")
    assert suggested("--split-column") == "partition"
    expected = "train: 1 Tall, 1 Tall+Wet, 2 Wet; validation: 1 Tall; test: 1 Tall+Wet"
    assert read(split_column="partition") == expected


def test_lists_split_class_folders(images, table):
    images("images/{label}/{i}.png")
    table("meta/train.txt", "", "{label}/{i}", TWO[:4])
    table("meta/test.txt", "", "{label}/{i}", TWO[:2], start=4)
    table("meta/classes.txt", "", "{label}", TWO[:2])
    assert read() == "train: 2 fern, 2 moss; test: 1 fern, 1 moss"
    assert read(split_column="none") == EVEN
    table("meta/test2.txt", "", "{label}/{i}", TWO[:4])
    with pytest.raises(InputError, match=r"same images in different splits.*--exclude"):
        load_dataset(".")


def test_numbered_lists_and_masks_leave_class_folders_alone(images, masks, table):
    images("images/{label}/bird_{i}.png")
    masks("segmentations/{label}/bird_{i}.png")
    table("images.txt", "", "{i} {label}/bird_{i}.png")
    table("image_class_labels.txt", "", "{i} {odd}")
    table("classes.txt", "", "{i} {label}", TWO[:2])
    table("train_test_split.txt", "", "{i} {odd}")
    assert read() == EVEN
    assert "not used: train_test_split.txt names no image" in load_dataset(".").reading


def test_an_id_means_the_photo_and_not_its_mask(images, masks, table):
    images("JPEGImages/{i}.png")
    masks("SegmentationClass/{i}.png")
    table("people.csv", "id,age,gender", "{i},3{half},{label}")
    with pytest.raises(InputError, match=r"people\.csv, pass --label-column"):
        load_dataset(".")
    names = load_dataset("people.csv", label_column="gender").train.names
    assert [name.partition("/")[0] for name in names] == ["JPEGImages"] * 6


def test_a_table_that_agrees_with_the_folders_adds_its_drivers(images, table):
    images("imgs/train/{label}/img_{i}.png", "imgs/test/new_{i}.png")
    table("driver_imgs_list.csv", "subject,classname,img", "p{half},{label},img_{i}.png")
    assert read() == f"{EVEN}; 3 groups"


def test_noisy_labels_beside_the_true_ones_leave_class_folders_alone(images, table):
    images("train/{label}/{i}.png", "val/{label}/{i}.png")
    line = "train/{label}/{i}.png,{label},c{half},False"
    table("noisy.csv", "path,noisy_labels_0,noisy_labels_50,is_valid", line)
    assert read() == f"{EVEN}; validation: 3 fern, 3 moss"


def test_a_table_labels_the_split_that_has_no_class_folders(images, table):
    images("train/{label}/images/t{i}.png", "val/images/v{i}.png", "test/images/u{i}.png")
    table("val/val_annotations.txt", "", "v{i}.png\t{label}\t0\t{half}\t4{odd}")
    assert read() == f"{EVEN}; validation: 3 fern, 3 moss"


def test_numbers_in_tables_take_the_names_of_the_folders(images, table):
    images("Train/{label}/{i}.png", "Test/{i}.png")
    images("Meta/{i}.png", labels="ab")
    table("Train.csv", "Width,Roi.X1,ClassId,Path", "3{i},{half},{odd},Train/{label}/{i}.png")
    table("Test.csv", "Width,Roi.X1,ClassId,Path", "3{i},{half},{odd},Test/{i}.png")
    table("Meta.csv", "Path,ClassId,ShapeId", "Meta/{i}.png,{odd},1", "ab")
    assert read() == f"{EVEN}; test: 3 fern, 3 moss"


def test_folders_and_a_table_that_disagree(images, table):
    images("north/n{i}.png", "south/s{i}.png")
    table("grades.csv", "file,grade", "n{i}.png,{label}\ns{i}.png,{label}")
    assert read(exclude=suggested("--exclude")) == "train: 6 north, 6 south"
    assert read("grades.csv") == read(label_column="grade") == "train: 6 fern, 6 moss"


def test_two_tables_that_disagree(images, table):
    images("{i}.png")
    table("first.csv", "file,label", "{i}.png,{label}")
    table("second.csv", "file,label", "{i}.png,{label}", TWO[::-1])
    with pytest.raises(InputError, match=r"first\.csv and second\.csv both have labels"):
        load_dataset(".")


def test_splits_whose_tables_differ_in_their_columns(images, table):
    images("train/a{i}.png", "valid/b{i}.png")
    table("train/_classes.csv", "filename, moss, fern, reed", "a{i}.png, 1, {odd}, 0")
    table("valid/_classes.csv", "filename, fern, moss, Unlabeled", "b{i}.png, {odd}, {even}, 0")
    assert read() == "train: 3 fern+moss, 3 moss; validation: 3 fern, 3 moss"


def test_metadata_in_each_split_with_the_same_file_names(images, table):
    images("train/{i}.png", "test/{i}.png")
    line = '{{"file_name": "{i}.png", "label": "{label}"}}'
    table("train/metadata.jsonl", "", line)
    table("test/metadata.jsonl", "", line, ["moss"] * 5 + ["fern"])
    assert read() == f"{EVEN}; test: 1 fern, 5 moss"


def test_a_split_whose_table_is_broken_stops_the_reading(images, table, here):
    images("{i}.png")
    table("train.csv", "file,label", "{i}.png,{label}")
    (here / "test.csv").write_bytes("file,label\n0.png,café".encode("latin-1"))
    with pytest.raises(InputError, match=r"test\.csv is not UTF-8"):
        load_dataset(".")


def test_a_lone_folder_is_no_class_beside_a_table_that_cannot_be_read(images, table):
    images("eyes/l{i}.png", "eyes/r{i}.png")
    table("data.csv", "left,right,label", "l{i}.png,r{i}.png,{label}")
    with pytest.raises(InputError, match="--image-column"):
        load_dataset(".")
    assert read(image_column="left") == EVEN


def test_rows_that_name_folders(images, table):
    images("train/0{i}/FLAIR/1.png", "train/0{i}/T1/1.png")
    table("train_labels.csv", "Scan21ID,methylated", "0{i},{odd}")
    assert read("train_labels.csv") == "train: 6 0, 6 1; 6 groups"


def test_numbered_folders_are_not_taken_for_classes_beside_their_table(images, table):
    images("train/0{i}/1.png", "train/0{i}/2.png")
    table("train_labels.csv", "id,label", "0{i},{label}")
    with pytest.raises(InputError, match=r"train_labels\.csv"):
        load_dataset("train")
    assert read("train", label_column="label") == "train: 6 fern, 6 moss; 6 groups"


def test_folders_of_patients_are_not_taken_for_classes(images, table):
    images("scans/{label}/a{i}.png", labels="778899")
    table("train.csv", "patient_id,image_id,age,cancer", "{label},a{i},5{half},{odd}", "778899")
    assert read(exclude=suggested("--exclude")) == "train: 2 7, 2 8, 2 9"
    assert read(label_column="cancer") == "train: 3 0, 3 1; 3 groups"


def test_long_numbers_are_classes_only_if_their_table_repeats_them(images, table):
    codes = ["101", "102", "103"] * 2
    images("{label}/a{i}.png", labels=codes)
    table("notes.csv", "file,sign,weather", "a{i}.png,{label},w{odd}", codes)
    assert read() == "train: 2 101, 2 102, 2 103"
    table("notes.csv", "file,pathology", "a{i}.png,{label}")
    assert read(label_column="pathology") == EVEN
    assert suggested("--exclude") == "notes.csv"


@pytest.mark.parametrize(("title", "cell"), [("count", "5{half}"), ("sign", "limit {i}0")])
def test_a_table_about_numbered_classes_leaves_them_classes(images, table, title, cell):
    images("{label}/a{i}.png", labels="012012")
    table("classes.csv", f"class,{title}", "{label}," + cell, "012")
    assert read() == "train: 2 0, 2 1, 2 2"


def test_a_label_is_not_taken_for_a_file_in_the_folder_that_its_row_names(images, table):
    images("P{i}/0.png", "P{i}/1.png")
    table("clinical.csv", "id,cancer", "P{i},{odd}")
    assert read("clinical.csv") == "train: 6 0, 6 1; 6 groups"
    assert suggested("--exclude") == "clinical.csv"


def test_a_folder_for_evaluation_is_the_split_that_is_left_open(images):
    images("training/{label}/{i}.png", "evaluation/{label}/{i}.png")
    assert read() == f"{EVEN}; validation: 3 fern, 3 moss"
    images("validation/{label}/{i}.png", labels=TWO[:2])
    assert read() == f"{EVEN}; validation: 1 fern, 1 moss; test: 3 fern, 3 moss"


def test_splits_in_file_names(images, table):
    images("train_{i}.png", "test_{i}.png")
    table("labels.txt", "", "train_{i}.png {label}\ntest_{i}.png {label}")
    assert read() == f"{EVEN}; test: 3 fern, 3 moss"
    assert read(split_column="none") == "train: 6 fern, 6 moss"


def test_a_labelling_tools_paths_are_found_in_a_pile_of_images(images, table):
    images("images/a{i}.png")
    table("export.csv", "image,choice", "/data/upload/1/a{i}.png,{label}")
    assert read() == EVEN
    table("export.csv", "image,choice", "/data/test/a{i}.png,{label}")
    with pytest.raises(InputError, match="names an image"):
        load_dataset("export.csv")


@pytest.mark.parametrize(
    ("header", "line"),
    [("y,place", "{odd},{even}"), ("Majority Label,Votes", "{odd},{half}")],
)
def test_a_column_that_is_called_the_label_among_others(images, table, header, line):
    images("a{i}.png")
    table("meta.csv", f"file,{header}", "a{i}.png," + line)
    assert read() == "train: 3 0, 3 1"


def test_two_stray_folders_do_not_outweigh_the_table_of_the_loose_images(images, table):
    images("{i}.png")
    images("blurred/x{i}.png", "dark/y{i}.png", labels="a")
    table("labels.csv", "file,label", "{i}.png,{label}")
    with pytest.raises(InputError, match=r"labels\.csv"):
        load_dataset(".")


def test_placeholders_do_not_label_the_test_images_of_class_folders(images, table):
    images("train/{label}/{i}.png", "test/t{i}.png")
    table("test.csv", "file,label", "t{i}.png,moss")
    assert read() == EVEN


def test_the_dicom_patient_is_the_group_before_a_study_column(here, table):
    for i in range(6):
        scan = pydicom.examples.ct
        scan.PatientID = f"SECRET{i // 3}"
        scan.save_as(here / f"IM{i}")
    table("labels.csv", "file,label,study_id", "IM{i},{label},{label}{half}")
    assert read() == f"{EVEN}; 2 groups"
    assert "secret" not in json.dumps(load_dataset(".").report()).lower()
    assert read(group_column="none") == EVEN


def test_photos_without_labels_are_listed_with_their_groups(images, masks, here):
    images("a/b/patient{i}_1.png", "patient{i}_2.png", "old/{i}.png")
    masks("patient{i}_2_mask.png")
    examples = read_unlabelled(here, DataOptions(exclude="old"))
    assert Counter(example.group for example in examples) == {f"patient{i}": 2 for i in range(6)}


def test_labels_in_file_names(images):
    images("train/{label}.{i}.png", "test1/{i}.png")
    assert read(label_pattern=suggested("--label-pattern")) == EVEN
    assert read(label_pattern=r"(\w+)\.\d", exclude=["*.0.png", "test1"]) == "train: 3 fern, 2 moss"
    with pytest.raises(InputError, match="is found in no path"):
        load_dataset(".", label_pattern="(cat|dog)")


@pytest.mark.parametrize(
    ("photos", "mask"),
    [
        ("{label}/{i}.png", "{label}/{i}_mask_1.png"),
        ("{label}/{i}.png", "{label}/mask_{i}.png"),
        ("{label}/{i}.png", "{label}/masks/{i}.png"),
        ("{label}/images/{i}.png", "{label}/lung masks/{i}.png"),
        ("images/{label}/{i}.png", "masks/{label}/{i}_segmentation.png"),
        ("train/{label}/{i}.png", "ground_truth/{label}/{i}_mask.png"),
        ("{label}/{i}.png", "why/{i}-gradcam.png"),
    ],
)
def test_masks_and_heat_maps_are_left_out(images, masks, photos, mask):
    images(photos)
    masks(mask)
    assert read() == EVEN
    assert "Left out: 6 " in load_dataset(".").reading


def test_photos_that_are_named_like_masks_are_asked_about(images):
    images("{label}/{i}.png", "{label}/{i}_mask.png")
    assert read(label_pattern=suggested("--label-pattern")) == "train: 6 fern, 6 moss"
    assert read(exclude="*_mask.png") == EVEN


def test_a_nested_copy_is_left_out_and_a_different_one_asked_about(images, here, tmp_path):
    images("{label}/{i}.png")
    shutil.move(shutil.copytree(here, tmp_path / "plants"), here)
    assert read() == EVEN
    images("plants/{label}/new{i}.png")
    assert read(exclude=suggested("--exclude")) == EVEN


@pytest.mark.parametrize(
    "patterns",
    [
        ["part_1/{label}/{i}.png", "part_2/{label}/{i}.png"],
        ["train/fold_0/{label}/{i}.png", "train/fold_1/{label}/{i}.png", "test/{i}.png"],
        ["{label}/day1/{i}.png", "{label}/day2/{i}.png"],
        ["{label}/in/{i}.png", "{label}/out/{i}.png", "unlabeled/{i}.png"],
        ["set/{label}/a{i}.png", "set/{label}/b{i}.png", "set/cover.png", "cover.png"],
    ],
)
def test_classes_among_other_folders(images, patterns):
    images(*patterns)
    assert read() == "train: 6 fern, 6 moss"


@pytest.mark.parametrize(
    "patterns",
    [
        ["color/{label}/leaf_number_0{i}.png", "grayscale/{label}/leaf_number_0{i}.png"],
        ["2023/{label}/{i}.png", "2024/{label}/{i}.png"],
        ["site_a/{label}/{i}.png", "site_b/{label}/{i}.png"],
        ["color/{label}/{i}.png", "segmented/{label}/{i}.png"],
        ["raw/{label}/{i}.png", "sharpened/{label}/{i}.png"],
        [f"1025{n}/{{label}}/{{i}}.png" for n in range(3)],
    ],
)
def test_two_levels_that_could_both_be_classes(images, patterns):
    images(*patterns)
    count = 3 * len(patterns)
    inner = suggested("--label-pattern", 1)
    assert read(label_pattern=inner) == f"train: {count} fern, {count} moss"


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["images/{i}.png", "annotations/{i}.png"], "no class folders"),
        (["train/images/{i}.png", "valid/images/{i}.png"], "no class folders"),
        (["images/train/{i}.png", "images/val/{i}.png"], "no class folders"),
        (["Skin_Training_Input/{i}.png", "Skin_Test_Input/{i}.png"], "no class folders"),
        (["a. Training Set/{i}.png", "b. Testing Set/{i}.png"], "no class folders"),
        (["train_{label}/{i}.png", "test_{label}/{i}.png"], "no class folders"),
        (["{label}/{i}.png", "pred/{i}.png"], "--exclude 'pred'"),
        (["{label}/cracked/{i}.png", "{label}/non-cracked/{i}.png"], "for the inner"),
        (["train/2023/{label}/{i}.png", "train/2024/{label}/{i}.png", "test/{i}.png"], "the inner"),
        (["batch1/{i}.png", "batch2/{i}.png"], "no class folders"),
        (["patient01/{i}.png", "patient02/{i}.png"], "no class folders"),
        (["train/{i}.png", "test/{i}.png", "extra/{i}.png"], "no class folders"),
        (["{label}/{i}.png", "test/{i}.png"], "--exclude 'test'"),
        (["moss/train/{i}.png", "moss/test/{i}.png", "fern/{i}.png"], '"fern" none'),
        (
            [
                f"{thing}/{rest}/{{i}}.png"
                for thing in ("nut", "screw")
                for rest in ("train/good", "test/{label}")
            ],
            "each look like a data set",
        ),
    ],
)
def test_folders_that_are_not_classes(images, patterns, message):
    images(*patterns)
    with pytest.raises(InputError, match=message):
        load_dataset(".")


@pytest.mark.parametrize(
    "classes",
    [
        ["mask", "no_mask"],
        ["masks", "gloves"],
        ["mask", "photo", "drawing"],
        ["red oak", "oak"],
        ["train_station", "test_tube"],
        ["valid", "invalid"],
        ["class_0", "class_1"],
        ["grade 1", "grade 2"],
        ["subject01", "subject02"],
        ["original", "forged"],
        ["new", "old"],
        ["label_0", "label_1"],
        ["label", "no_label"],
        ["0", "1"],
    ],
)
def test_ordinary_classes_stay_classes(images, table, classes):
    images(*(f"{name}/{name}_{{i}}.png" for name in classes), *(f"{n}/{{i}}.png" for n in classes))
    files = [f"{name}/{i}.png" for name in classes for i in range(6)]
    table("credits.csv", "file,author,weather", "{label},ann,w{odd}", files)
    table("train_log.csv", "epoch,loss", "{i},0.{i}")
    table("counts.csv", "class,count", "{label},12", classes)
    table("README.txt", "Photos, by class.", "{label} has 12 photos", classes)
    assert read() == "train: " + ", ".join(f"12 {name}" for name in sorted(classes))


def test_a_table_of_our_own_answers_is_not_taken_for_labels(images, table):
    images("{label}/{i}.png")
    header = "file,class_1,score_1,class_2,score_2,error"
    table("out.csv", header, "{label}/{i}.png,c{half},0.9{i},d{half},0.0{i},")
    table("scored.csv", "file,truth,predicted,right", "{label}/{i}.png,{label},moss,{odd}")
    assert read() == EVEN


@pytest.mark.parametrize(
    ("pattern", "groups"),
    [
        ("{label}/person{n}_virus_{i}.png", 3),
        ("{label}/sub-0{n}/{i}.png", 3),
        ("{label}/{n}_{side}.png", 3),
        ("{label}/person{i}.png", None),
        ("{label}/suitcase{n}_{i}.png", None),
    ],
)
def test_patients_in_paths(here, pattern, groups):
    sides = ("left", "right")
    names = (pattern.format(label=c, i=i, n=i // 2, side=sides[i % 2]) for i, c in enumerate(TWO))
    write_images(here, *names)
    assert load_dataset(".").report()["groups"] == groups
    assert read(group_column="none") == EVEN
    assert read(group_pattern="^(.)") == f"{EVEN}; 2 groups"


def test_a_link_to_itself_is_passed_over(images, here):
    images("{label}/{i}.png")
    for name, target in (("loop", "loop"), ("loop.csv", "loop.csv"), ("moss/up", "..")):
        (here / name).symlink_to(target)
    assert read() == EVEN


def test_sources_merge_by_class_name_and_keep_their_splits_and_groups(images, table):
    images("january/train/{label}/{i}.png", "january/test/{label}/{i}.png", "february/{i}.png")
    labels = ["Moss", "reed"] * 3
    table("february/labels.csv", "file,kind,patient", "{i}.png,{label},p{half}", labels)
    sources = ("january", "february/labels.csv")
    expected = "train: 3 fern, 6 moss, 3 reed; test: 3 fern, 3 moss; 3 groups"
    assert read(*sources) == read(*sources, "january", label_column="kind") == expected
    data = load_dataset(*sources)
    assert "the class folders for january" in data.reading
    assert '"Moss" is read as "moss"' in data.reading


def test_sources_with_the_same_file_names_keep_distinct_keys(images):
    images("a/{label}/{i}.png", "b/{label}/{i}.png")
    keys = [example.key for example in load_dataset("a", "b").train.examples]
    assert len(set(keys)) == 12
    assert keys[:6] == [example.key for example in load_dataset("a").train.examples]


def test_a_label_that_one_source_has_no_column_for_is_unknown_there(images, table):
    images("a{i}.png", "b{i}.png", "c{i}.png")
    table("a.csv", "file,sea,sky", "a{i}.png,1,{odd}")
    table("b.csv", "file,sea,sky,sun", "b{i}.png,1,{odd},{even}")
    table("c.csv", "file,label", "c{i}.png,{label}", ["sea", "sky", ""])
    data = load_dataset("a.csv", "b.csv", "c.csv")
    assert [example.ignored for example in data.train.examples] == [("sun",)] * 6 + [()] * 8
    assert kinds(data) == [("c2.png", "unlabelled")]


def test_the_data_can_be_read_again_from_anywhere(images, table, monkeypatch):
    images("photos/{i}.png")
    table("lists/labels.csv", "file,a,b", "{i}.png,{label},{half}")
    data = load_dataset("lists/labels.csv", root="photos", label_column="a", exclude="0.png")
    locations, options = json.loads(json.dumps([data.locations, data.options]))
    monkeypatch.chdir("/")
    assert read(*locations, **options) == "train: 3 fern, 2 moss"
