import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from densenet_keras.data import decoding, load_dataset, scratch
from densenet_keras.errors import InputError
from densenet_keras.images import read_pixels
from densenet_keras.spec import ImageSpec
from tests.data.layouts import contents, kinds, write_classes, write_images
from tests.support import tiny_model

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
    data = load_dataset(faulty).prepare(hold_out=False)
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


def test_preparing_leaves_the_data_set_as_it_was(faulty):
    data = load_dataset(faulty)
    splits = data.prepare(SPEC)
    assert (len(data.train), len(data.validation), data.problems) == (22, 0, [])
    with pytest.raises(InputError, match="have not been resized"):
        data.train.pixels([0])
    with pytest.raises(AttributeError, match="never changes"):
        splits.train = splits.test
    again = splits.prepare(16, seed=5)
    assert (again.validation.names, again.problems) == (splits.validation.names, splits.problems)
    assert (again.train.pixels([0]).shape, again.left_out) == ((1, 16, 16, 3), 5)


def test_scoring_keeps_every_readable_image(faulty):
    scored = load_dataset(faulty / "train").unlearned()
    assert kinds(scored) == [("cut.png", "unreadable"), ("empty.jpg", "unreadable")]
    assert (scored.name, len(scored.split), scored.unusable) == ("all", 20, 2)
    assert "too high" in scored.notes[-1]


def test_repeated_problems_take_one_line(tmp_path):
    write_classes(tmp_path, cat=6, dog=6)
    for index in range(7):
        (tmp_path / f"cat/{index}.jpg").touch()
    lines = load_dataset(tmp_path).prepare(hold_out=False).describe().splitlines()
    assert lines[0].startswith("Labels: ") and "Sizes (height x width): 8 x 8." in lines
    assert [line[:45] for line in lines if "empty" in line] == [
        "7 problems of the kind unreadable, such as " + str(tmp_path)[:2]
    ]
    assert lines[-1] == "12 usable images (12 train), 2 classes. Problems: 7."


def test_a_notebook_and_pandas_show_the_splits():
    images = np.random.default_rng(0).integers(0, 256, (20, 8, 8, 3), np.uint8)
    splits = load_dataset((images, ["<b>cat", "dog"] * 10)).prepare()
    assert "<tr><th>&lt;b&gt;cat</th><td>8</td><td>2</td></tr>" in splits._repr_html_()
    table = splits.to_pandas()
    assert table[table.split == "validation"].file.tolist() == splits.validation.names
    assert table.label.value_counts().to_dict() == {"<b>cat": 10, "dog": 10}


@pytest.mark.parametrize(
    ("sizes", "suggested"),
    [
        ([(256, 4096)] * 10, (64, 896)),
        ([(500, 100)] * 19 + [(100, 100)], (512, 96)),
        ([(4, 4000)] * 10, (32, 1952)),
        ([(90, 160)] * 10, (224, 224)),
        ([(100, 400)] * 5 + [(400, 100)] * 5, (224, 224)),
    ],
)
def test_images_far_from_square_suggest_their_shape(sizes, suggested):
    data = load_dataset(
        ([np.zeros(size, np.uint8) for size in sizes], ["a", "b"] * (len(sizes) // 2))
    )
    assert data.suggested_size((224, 224)) == suggested
    assert data.report()["sizes"]["median"] in map(list, sizes)


def test_the_range_of_deep_images_is_found_unless_the_model_has_one(tmp_path):
    for index in range(8):
        (folder := tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        values = np.random.default_rng(index).integers(0, 4096, (12, 10), np.uint16)
        Image.fromarray(values).save(folder / f"{index}.png")
    splits = load_dataset(tmp_path).prepare(SPEC)
    assert splits.image.white == 4095 and "4,095 is taken as white" in splits.describe()
    assert 110 < splits.train.pixels(range(6)).mean() < 145
    narrow = load_dataset(tmp_path).prepare(ImageSpec(12, 10, white=1023))
    assert narrow.image.white == 1023 and "brightest parts are lost" in narrow.describe()


@pytest.mark.parametrize("size", [0, "224", (32,), (None, None), 2.5])
def test_a_size_that_is_not_one(tmp_path, size):
    with pytest.raises(InputError, match="gives no image size"):
        load_dataset(write_classes(tmp_path, cat=3, dog=3)).prepare(size)


def test_workers_decode_each_image_once_between_them(faulty, monkeypatch):
    alone, decoded = load_dataset(faulty).prepare(SPEC), []
    barrier, sent = threading.Barrier(3, timeout=60), [b""] * 3

    def counted(source, spec):
        decoded.extend([source] * (spec == SPEC))
        return read_pixels(source, spec)

    def work(index):
        def all_gather(data):
            sent[index] = data
            barrier.wait()
            received = list(sent)
            barrier.wait()
            return received

        workers = SimpleNamespace(index=index, count=3, all_gather=all_gather)
        return load_dataset(faulty).prepare(SPEC, workers=workers)

    monkeypatch.setattr(decoding, "read_pixels", counted)
    monkeypatch.setattr(decoding, "_BYTES_PER_EXCHANGE", 20_000)
    with ThreadPoolExecutor(3) as pool:
        for splits in pool.map(work, range(3)):
            assert (splits.train.names, splits.problems) == (alone.train.names, alone.problems)
            assert np.array_equal(splits.train.pixels(range(15)), alone.train.pixels(range(15)))
    # Every worker tries the two unreadable files, to learn what is wrong with them.
    assert len(decoded) == 24 + 2 * 3


@pytest.mark.slow
def test_the_splits_feed_fit(photos):
    model = tiny_model()
    splits = load_dataset(photos).prepare(model)
    pixels, labels = map(np.concatenate, zip(*splits.test.to_tf_dataset(5), strict=True))
    assert np.array_equal(pixels, splits.test.pixels(range(18)))
    assert np.array_equal(labels, splits.test.labels)
    batches = splits.train.to_tf_dataset(63, seed=0)
    first, second = (next(iter(batches))[1].numpy().tolist() for _ in range(2))
    assert first != second and sorted(first) == sorted(second) == splits.train.labels.tolist()

    model.compile("adam", "sparse_categorical_crossentropy")
    validation = splits.validation.to_tf_dataset()
    history = model.fit(batches, validation_data=validation, epochs=3, shuffle=False, verbose=0)
    assert history.history["loss"][-1] < history.history["loss"][0]


def test_a_group_stays_in_its_last_split(tmp_path):
    write_images(tmp_path, "1.png", "2.png", "3.png")
    rows = "file,label,who,split\n1.png,a,p,train\n2.png,a,p,test\n3.png,b,q,train"
    (tmp_path / "t.csv").write_text(rows)
    data = load_dataset(tmp_path / "t.csv", group_column="who").prepare(hold_out=False)
    assert contents(data, tmp_path) == {"3.png": "train: b", "2.png": "test: a"}
    assert ("1.png", "group_leak") in kinds(data)
    assert data.report()["groups"] == 2 and "in 2 groups" in data.describe()


def test_mostly_unusable_data_stops_everything(tmp_path):
    write_classes(tmp_path, cat=1, dog=1)
    for index in range(3):
        (tmp_path / f"cat/{index}.jpg").write_text("<html>")
    with pytest.raises(InputError, match=r"3 of the 5 images.*not an image"):
        load_dataset(tmp_path).prepare()
    (tmp_path / "t.csv").write_text("file,label\ncat/0.png,a\nx.png,a\ny.png,b")
    with pytest.raises(InputError, match=r"2 of the 3 images.*--root"):
        load_dataset(tmp_path / "t.csv").prepare()


@pytest.mark.parametrize("memory_bytes", [10**9, 0], ids=["in memory", "on disk"])
def test_pixels_are_decoded_once(tmp_path, monkeypatch, memory_bytes):
    monkeypatch.setattr(scratch, "_MEMORY_BYTES", memory_bytes)
    data = load_dataset(write_classes(tmp_path / "photos", cat=20, dog=20))
    expected = np.stack([read_pixels(data.train.source(i), SPEC) for i in range(40)])
    data = data.prepare(SPEC, hold_out=False, cache_dir=tmp_path / "cache")
    shutil.rmtree(tmp_path / "photos")
    orders = [np.random.default_rng(seed).permutation(40) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for order, pixels in zip(orders, pool.map(data.train.pixels, orders), strict=True):
            assert np.array_equal(pixels, expected[order])
    assert list(tmp_path.glob("cache/*")) == []


def test_without_room_on_disk_pixels_are_decoded_on_demand(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(scratch, "_MEMORY_BYTES", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    data = load_dataset(write_classes(tmp_path, cat=3, dog=3)).prepare(SPEC, hold_out=False)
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
    data = load_dataset(tmp_path).prepare(hold_out=False)
    with pytest.raises(InputError, match=r"no images to train on.*identical to"):
        data.require_trainable()


@pytest.mark.slow
def test_trashnet_has_three_conflicting_pairs_and_a_few_near_copies(shared_data):
    data = load_dataset(shared_data / "trashnet").prepare(hold_out=False)
    files = [name for name, kind in kinds(data) if kind == "conflicting_labels"]
    pairs = ["glass115", "metal91", "glass176", "plastic152", "glass389", "plastic332"]
    assert files == sorted(f"{name}.jpg" for name in pairs)
    assert len(data.test) == 503
    assert 5 <= sum(problem.kind == "near_copy_leak" for problem in data.problems) <= 20
