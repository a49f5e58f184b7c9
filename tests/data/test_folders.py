import pytest

from densenet_keras.data import load_dataset
from densenet_keras.errors import InputError
from tests.data.layouts import contents, kinds, write_images

LAYOUTS = {
    "classes": {"cat/1.png": "train: cat", "dog/1.png": "train: dog"},
    "nested classes": {"cat/a/b/1.png": "train: cat", "dog/a/1.png": "train: dog"},
    "an archive's top folder": {"x/y/cat/1.png": "train: cat", "x/y/dog/1.png": "train: dog"},
    "splits in any case": {
        "TRAIN/cat/1.png": "train: cat",
        "TRAIN/dog/1.png": "train: dog",
        "Valid/dog/1.png": "validation: dog",
        "test/cat/day 2/1.png": "test: cat",
    },
    "splits with longer names, twice over": {
        "seg_train/seg_train/cat/1.png": "train: cat",
        "seg_train/seg_train/dog/1.png": "train: dog",
        "seg_test/seg_test/dog/1.png": "test: dog",
    },
    "splits inside classes": {
        "cat/train/1.png": "train: cat",
        "cat/test/1.png": "test: cat",
        "dog/train/1.png": "train: dog",
    },
    "a class called train": {"train/1.png": "train: train", "bus/1.png": "train: bus"},
    "a nested class called train": {
        "train/steam/1.png": "train: train",
        "train/diesel/1.png": "train: train",
        "bus/school/1.png": "train: bus",
    },
    "a class called valid": {"valid/1.png": "train: valid", "invalid/1.png": "train: invalid"},
    "accents stored either way": {
        "train/cafe\u0301/1.png": "train: caf\u00e9",
        "train/猫/1.png": "train: 猫",
        "test/caf\u00e9/1.png": "test: caf\u00e9",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    data = load_dataset(write_images(tmp_path, *LAYOUTS[layout]))
    assert contents(data, tmp_path) == LAYOUTS[layout]
    assert data.problems == []


def test_numbered_classes_sort_as_numbers_and_junk_is_no_class(tmp_path, monkeypatch):
    junk = ["__MACOSX/1/a.png", ".ipynb_checkpoints/a.png", "1/._a.png", "1/.DS_Store"]
    monkeypatch.chdir(write_images(tmp_path, "10/a.png", "2/a.png", "1/a.png", *junk))
    data = load_dataset(".")
    assert (data.class_names, data.train.labels.tolist()) == (["1", "2", "10"], [0, 1, 2])


def test_images_without_a_class_are_reported_by_folder(tmp_path):
    write_images(tmp_path, "train/cat/1.png", "train/dog/1.png", "test/1.png", "test/2.png")
    data = load_dataset(tmp_path)
    assert (data.class_names, len(data.test)) == (["cat", "dog"], 0)
    assert kinds(data) == [("test", "unlabelled")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "no images in"),
        (["1.png"], "no class folders"),
        (["train/1.png", "test/1.png"], "no class folders"),
        (["train/cat/1.png", "holdout/cat/1.png"], "may be a split or a class"),
    ],
)
def test_layouts_that_cannot_be_read(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write_images(tmp_path, *files))


def test_wrong_paths_and_options(tmp_path):
    write_images(tmp_path, "cat/1.png")
    with pytest.raises(InputError, match="does not exist"):
        load_dataset(tmp_path / "photos")
    with pytest.raises(InputError, match="neither a folder nor a table"):
        load_dataset(tmp_path / "cat/1.png")
    with pytest.raises(InputError, match="--group-column applies to tables"):
        load_dataset(tmp_path, group_column="patient")
