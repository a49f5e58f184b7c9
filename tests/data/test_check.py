import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from densenet_keras.data import load_dataset, scratch
from densenet_keras.errors import InputError
from densenet_keras.images import read_pixels
from densenet_keras.spec import ImageSpec
from tests.data.layouts import contents, kinds, write_classes, write_images

SPEC = ImageSpec(12, 10)


@pytest.fixture
def faulty(tmp_path):
    write_classes(tmp_path / "train", cat=8, dog=8, emu=2)
    write_classes(tmp_path / "test", salt="test", cat=2, dog=2)
    (tmp_path / "train/cat/empty.jpg").touch()
    (tmp_path / "train/dog/cut.png").write_bytes((tmp_path / "train/dog/0.png").read_bytes()[:99])
    shutil.copy(tmp_path / "train/cat/7.png", tmp_path / "train/dog/clash.png")
    shutil.copy(tmp_path / "test/cat/1.png", tmp_path / "train/cat/leak.png")
    return tmp_path


def test_all_problems_are_reported_at_once_and_kept_out_of_training(faulty):
    data = load_dataset(faulty)
    data.check()
    assert kinds(data) == [
        ("7.png", "conflicting_labels"),
        ("clash.png", "conflicting_labels"),
        ("cut.png", "unreadable"),
        ("empty.jpg", "unreadable"),
        ("emu", "tiny_class"),
        ("leak.png", "duplicate_leak"),
    ]
    assert data.left_out == 5
    report = json.loads(json.dumps(data.report()))
    assert (report["images"], report["classes"]) == (21, {"cat": 9, "dog": 10, "emu": 2})
    assert report["splits"] == {"train": 17, "validation": 0, "test": 4}
    assert report["problems"][0].keys() == {"file", "kind", "message"}


def test_checking_for_training_always_compares_with_the_test_split(faulty):
    data = load_dataset(faulty)
    data.check(SPEC, splits=("train", "validation"))
    data.check(SPEC, splits=("test",))
    assert len(data.train) == 17


def test_checking_one_split_to_score_it_keeps_every_readable_image(faulty):
    data = load_dataset(faulty / "train")
    data.check(SPEC, splits=("train",))
    assert kinds(data) == [("cut.png", "unreadable"), ("empty.jpg", "unreadable")]
    assert len(data.train) == 20


def test_a_group_stays_in_its_last_split(tmp_path):
    write_images(tmp_path, "1.png", "2.png", "3.png")
    rows = "file,label,who,split\n1.png,a,p,train\n2.png,a,p,test\n3.png,b,q,train"
    (tmp_path / "t.csv").write_text(rows)
    data = load_dataset(tmp_path / "t.csv", group_column="who")
    data.check()
    assert contents(data, tmp_path) == {"3.png": "train: b", "2.png": "test: a"}
    assert ("1.png", "group_leak") in kinds(data)


def test_mostly_unusable_data_stops_everything(tmp_path):
    write_classes(tmp_path, cat=1, dog=1)
    for index in range(3):
        (tmp_path / f"cat/{index}.jpg").write_text("<html>")
    with pytest.raises(InputError, match=r"3 of the 5 images.*not an image"):
        load_dataset(tmp_path).check()
    (tmp_path / "t.csv").write_text("file,label\ncat/0.png,a\nx.png,a\ny.png,b")
    with pytest.raises(InputError, match=r"2 of the 3 images.*--root"):
        load_dataset(tmp_path / "t.csv").check()


@pytest.mark.parametrize("memory_bytes", [10**9, 0], ids=["in memory", "on disk"])
def test_pixels_are_decoded_once(tmp_path, monkeypatch, memory_bytes):
    monkeypatch.setattr(scratch, "_MEMORY_BYTES", memory_bytes)
    data = load_dataset(write_classes(tmp_path / "photos", cat=20, dog=20))
    expected = np.stack([read_pixels(data.train.source(i), SPEC) for i in range(40)])
    data.check(SPEC, cache_dir=tmp_path / "cache")
    shutil.rmtree(tmp_path / "photos")
    data.check(SPEC)
    data.check()
    orders = [np.random.default_rng(seed).permutation(40) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for order, pixels in zip(orders, pool.map(data.train.pixels, orders), strict=True):
            assert np.array_equal(pixels, expected[order])
    assert list(tmp_path.glob("cache/*")) == []


def test_without_room_on_disk_pixels_are_decoded_on_demand(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(scratch, "_MEMORY_BYTES", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    data = load_dataset(write_classes(tmp_path, cat=3, dog=3))
    data.check(SPEC)
    assert "no room on disk" in capsys.readouterr().err
    assert np.array_equal(data.train.pixels([4, 0])[0], read_pixels(tmp_path / "dog/1.png", SPEC))


def test_labels_are_matched_by_name(tmp_path):
    data = load_dataset(write_classes(tmp_path, cat=1, emu=2))
    assert data.train.labels_by(["emu", "dog", "cat"]).tolist() == [2, 0, 0]
    with pytest.raises(InputError, match='does not know: "emu"'):
        data.train.labels_by(["cat", "dog"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["cat/1.png", "cat/2.png"], 'only one class, "cat"'),
        (["val/cat/1.png", "test/dog/1.png"], "no images to train on"),
        (["train/cat/1.png", "train/dog/1.png", "test/Cat/1.png"], 'test images of "Cat"'),
    ],
)
def test_data_that_cannot_be_trained_on(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write_images(tmp_path, *files)).require_trainable()


def test_a_test_split_that_copies_the_training_split_is_explained(tmp_path):
    shutil.copytree(write_classes(tmp_path / "train", cat=2, dog=2), tmp_path / "test")
    data = load_dataset(tmp_path)
    data.check()
    with pytest.raises(InputError, match=r"no images to train on.*identical to"):
        data.require_trainable()


def test_trashnet_has_three_conflicting_pairs(shared_data):
    data = load_dataset(shared_data / "trashnet")
    data.check()
    files = [name for name, kind in kinds(data) if kind == "conflicting_labels"]
    pairs = ["glass115", "metal91", "glass176", "plastic152", "glass389", "plastic332"]
    assert files == sorted(f"{name}.jpg" for name in pairs)
    assert len(data.test) == 503
