from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from densenet_keras.data import load_dataset, write_digits
from densenet_keras.data.near_copies import search
from densenet_keras.errors import InputError
from tests.data import pictures
from tests.data.layouts import kinds, write_images
from tests.data.pictures import COPIES, cropped, resaved, scenes, write_pictures


@pytest.fixture
def random():
    return np.random.default_rng(0)


def labelled(images, labels):
    return [np.asarray(image) for image in images], list(labels)


def units_of(images, labels):
    return load_dataset(labelled(images, labels)).prepare(hold_out=False).train.units.tolist()


def test_each_kind_of_copy_joins_its_original_and_nothing_else(random):
    originals = [pictures.scene(random) for _ in range(4 * len(COPIES))]
    changes = list(COPIES.values()) * 4
    copies = [
        resaved(c(one, random), quality=85) for c, one in zip(changes, originals, strict=True)
    ]
    assert units_of(originals + copies, "ab" * len(originals)) == [*range(len(originals))] * 2


def test_copies_are_found_in_an_index_of_many_cells(random, monkeypatch):
    monkeypatch.setattr(search, "_CELL", 30)
    originals = [pictures.scene(random) for _ in range(40)]
    copies = [ImageOps.mirror(cropped(one, random)) for one in originals]
    assert units_of(originals + copies, "a" * 80) == [*range(40)] * 2


@pytest.mark.parametrize("size", [32, 160])
def test_no_copy_of_a_validation_image_is_trained_on(tmp_path, random, size):
    for name, picture in scenes(0, 20).items():
        copies = {
            "": picture,
            ".m.jpg": ImageOps.mirror(picture),
            ".c.jpg": cropped(picture, random),
        }
        write_pictures(tmp_path, {name + ending: copy for ending, copy in copies.items()})
    splits = load_dataset(tmp_path).prepare(size)
    train, validation = (
        {Path(n).name.split(".")[0] for n in s.names} for s in (splits.train, splits.validation)
    )
    assert (len(train), len(validation), len(splits.validation), splits.problems) == (18, 2, 6, [])
    assert "60 images are copies or near copies of 20" in splits.describe()


def test_frames_of_a_video_are_one_unit(random):
    frames = [frame for _ in range(6) for frame in pictures.frames(random, 15)]
    assert units_of(frames, "a" * 45 + "b" * 45) == [row // 15 * 15 for row in range(90)]


def test_copies_across_the_users_splits_leave_training(tmp_path, random):
    write_pictures(tmp_path / "train", train := scenes(0, 12))
    write_pictures(
        tmp_path / "test", scenes(1, 2) | {"a/x.jpg": cropped(train["a/0-4.jpg"], random)}
    )
    splits = load_dataset(tmp_path).prepare(hold_out=False)
    assert kinds(splits) == [("0-4.jpg", "near_copy_leak")]
    assert (len(splits.train), len(splits.test)) == (11, 3)


def test_videos_dealt_at_random_do_not_empty_training(random):
    frames = [frame for _ in range(8) for frame in pictures.frames(random, 6)]
    parts = {"train": labelled(frames[::2], "a" * 12 + "b" * 12)}
    parts["test"] = labelled(frames[1::2], "a" * 12 + "b" * 12)
    splits = load_dataset(parts).prepare(hold_out=False)
    assert (
        np.bincount(splits.train.labels).tolist()
        == np.bincount(splits.test.labels).tolist()
        == [6, 6]
    )
    assert set(splits.train.units).isdisjoint(splits.test.units)


def test_near_copies_with_other_labels_are_reported_and_kept(tmp_path):
    photos = scenes(0, 12)
    write_pictures(tmp_path, photos | {"b/x.jpg": resaved(photos["a/0-0.jpg"])})
    splits = load_dataset(tmp_path).prepare(hold_out=False)
    assert (kinds(splits), len(splits.train)) == ([("0-0.jpg", "near_copy_labels")], 13)


def test_roboflow_names_tie_copies_that_look_different(tmp_path):
    def named(original, count):
        photos = enumerate(scenes(0, count).values())
        return {f"{'ab'[i % 2]}/{original(i)}_jpg.rf.{i:032x}.jpg": one for i, one in photos}

    splits = load_dataset(write_pictures(tmp_path / "3", named(lambda i: i // 6, 24))).prepare()
    assert np.unique(splits.units, return_counts=True)[1].tolist() == [3] * 8
    splits = load_dataset(write_pictures(tmp_path / "all", named(lambda i: "image", 12))).prepare()
    assert len(set(splits.units)) == 12


@pytest.mark.parametrize(
    "make",
    [
        lambda random, index: pictures.chest(random),
        lambda random, index: pictures.part(random, defect=index % 2),
        lambda random, index: pictures.part(random, defect=index % 2, product=index % 3),
    ],
    ids=["radiographs", "one product", "three products"],
)
def test_look_alikes_are_not_copies_but_their_mirror_images_are(make, random):
    images = [make(random, index) for index in range(48)]
    data = labelled([*images, ImageOps.mirror(images[0])], "ab" * 24 + "a")
    splits = load_dataset(data).prepare(hold_out=False)
    assert splits.train.units.tolist() == [*range(48), 0]
    assert "look so much alike" in splits.describe()


def test_shapes_digits_and_blank_images_are_left_alone(photos, tmp_path):
    blank = labelled([Image.new("L", (32, 32), 10 * level) for level in range(20)], "ab" * 10)
    for source in (photos, write_digits(tmp_path, 150), blank):
        splits = load_dataset(source).prepare()
        assert len(set(splits.units)) == len(splits.units) and splits.problems == []


@pytest.mark.slow
def test_copies_of_real_photos(shared_data, random):
    files = sorted((shared_data / "beans/train").glob("*/*"))[::10]
    originals, labels = [Image.open(file) for file in files], [file.parent.name for file in files]
    copies = [change(one, random) for change in COPIES.values() for one in originals[::5]]
    units = units_of(originals + copies, labels + labels[::5] * len(COPIES))
    assert units[: len(files)] == [*range(len(files))]
    assert np.mean(np.equal(units[len(files) :], units[: len(files) : 5] * len(COPIES))) > 0.98


def test_the_pool_holds_no_labelled_image_nor_a_copy(tmp_path, random, capsys):
    write_pictures(tmp_path / "data/train", train := scenes(0, 12))
    write_pictures(tmp_path / "data/test", test := scenes(1, 4))
    splits = load_dataset(tmp_path / "data").prepare(32)
    pool = write_pictures(tmp_path / "pool/any/depth", new := scenes(2, 5))
    for kind in ("re-saved", "mirrored", "cropped more", "rotated"):
        write_pictures(pool / kind, {n: COPIES[kind](p, random) for n, p in (train | test).items()})
    write_pictures(pool / "twice", {"again.jpg": new["a/2-0.jpg"]})
    (pool / "empty.jpg").touch()

    found = splits.unlabelled([tmp_path / "pool", tmp_path / "data/test"])
    assert sorted(found.names) == sorted(str(pool / name) for name in new)
    assert found.pixels(range(5)).shape == (5, 32, 32, 3)
    assert "5 unlabelled images can be used, and 70 are left out" in capsys.readouterr().err
    with pytest.raises(InputError, match="nowhere"):
        splits.unlabelled(tmp_path / "nowhere")


def test_the_pool_holds_no_image_of_a_validation_patient(tmp_path):
    def visits(kind):
        return (f"{'ab'[patient % 2]}/p{patient}_{kind}.png" for patient in range(12))

    data = write_images(tmp_path / "data", *visits("front"), *visits("side"))
    splits = load_dataset(data, group_pattern=r"(p\d+)_").prepare()
    pool = splits.unlabelled(write_images(tmp_path / "pool", *visits("later")))
    assert set(pool.groups) == set(splits.train.groups) and len(pool) == 10
