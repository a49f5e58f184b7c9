import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import densenet_keras as dk
from densenet_keras.data import load_dataset
from densenet_keras.data.scratch import Scratch
from densenet_keras.errors import InputError
from densenet_keras.images import read_pixels
from densenet_keras.spec import ImageSpec
from tests.data.layouts import kinds, noise, write_classes

IMAGES = np.stack([noise(seed) for seed in range(3)])
OWN_SIZE = ImageSpec(8, 8)


@pytest.mark.parametrize(
    ("labels", "given", "classes", "expected"),
    [
        (np.array([10, 2, 2]), None, ["2", "10"], [1, 0, 0]),
        (np.array([[1], [0], [1]]), ["z", "a"], ["z", "a"], [1, 0, 1]),
        (["dog", "cat", "dog"], None, ["cat", "dog"], [1, 0, 1]),
        (["dog", "cat", "dog"], ["dog", "cat"], ["dog", "cat"], [0, 1, 0]),
        (np.eye(3)[[2, 0, 0]], None, ["0", "1", "2"], [2, 0, 0]),
        ([[1, 1], [0, 0], [0, 1]], ["z", "a"], ["z", "a"], [[1, 1], [0, 0], [0, 1]]),
        ([["b", "a"], [], ["b"]], None, ["a", "b"], [[1, 1], [0, 0], [0, 1]]),
    ],
)
def test_array_labels(labels, given, classes, expected):
    data = load_dataset((IMAGES, labels), class_names=given)
    assert (data.class_names, data.train.labels.tolist()) == (classes, expected)
    assert data.train.labels.dtype == (np.float32 if data.multi_label else np.int64)


def test_arrays_by_split_are_not_copied():
    data = load_dataset({"train": (IMAGES[:2], [0, 1]), "val": (IMAGES[2:, ..., 0], [1])})
    data = data.prepare(OWN_SIZE, hold_out=False)
    assert data.validation.names == ["validation image 0"]
    assert np.shares_memory(data.train.source(1), IMAGES)
    assert np.array_equal(data.train.pixels([1, 0]), IMAGES[[1, 0]])
    assert np.array_equal(data.validation.pixels([0])[0, ..., 2], IMAGES[2, ..., 0])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ((IMAGES, [0, 1]), {}, "3 images but 2 labels"),
        ((IMAGES, [0, 0.5, 1]), {}, "0.5 is not a class"),
        ((IMAGES, [0, 1, 2]), {"class_names": ["a", "b"]}, "2 is not a position"),
        ((IMAGES, ["a", "b", "c"]), {"class_names": ["a", "b"]}, 'lacks: "c"'),
        ((IMAGES, np.full((3, 2), 0.5)), {}, "only 0 and 1"),
        ((IMAGES / 255, [0, 1, 1]), {}, "dividing by 255"),
        ({"spare": (IMAGES, [0, 1, 1])}, {}, "The keys must be"),
        (IMAGES, {}, "not a data source"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(source, **options).prepare(hold_out=False)


@pytest.mark.parametrize(
    "change",
    [
        lambda pairs: pairs,
        lambda pairs: pairs.batch(2),
        lambda pairs: pairs.map(lambda x, y: {"image": tf.cast(x, tf.float32), "label": y}),
        lambda pairs: pairs.map(lambda x, y: (tf.io.encode_png(x), tf.one_hot(y, 2))).batch(2),
    ],
)
def test_tf_data(change):
    pairs = tf.data.Dataset.from_tensor_slices((IMAGES, [1, 0, 1]))
    data = load_dataset(change(pairs), class_names=["cat", "dog"])
    data = data.prepare(OWN_SIZE, hold_out=False)
    assert data.train.labels.tolist() == [1, 0, 1]
    assert np.array_equal(data.train.pixels(range(3)), IMAGES)


def test_tf_data_that_cannot_be_used():
    with pytest.raises(InputError, match="never ends"):
        load_dataset(tf.data.Dataset.from_tensor_slices((IMAGES, [1, 0, 1])).repeat())
    with pytest.raises(InputError, match=r"must yield \(image, label\)"):
        load_dataset(tf.data.Dataset.from_tensor_slices(IMAGES))


def test_a_keras_directory_keeps_its_class_names(tmp_path):
    write_classes(tmp_path, cat=2, dog=1)
    data = load_dataset(keras.utils.image_dataset_from_directory(tmp_path, image_size=(8, 8)))
    assert data.report()["classes"] == {"cat": 2, "dog": 1}


class NoiseSquares(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "image": tfds.features.Image(),
            "label": tfds.features.ClassLabel(names=["odd", "even"]),
            "tags": tfds.features.Sequence(tfds.features.ClassLabel(names=["x", "y"])),
            "seed": np.int64,
        }
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
        )

    def _split_generators(self, _):
        seeds = {"train": range(12), "validation": [12, 13], "test": [14, 15], "extra": [16, 17]}
        return {name: self._generate_examples(own, name) for name, own in seeds.items()}

    def _generate_examples(self, seeds, split):
        for seed in seeds:
            label = -1 if split == "test" else ["even", "odd"][seed % 2]
            yield (
                seed,
                {"image": noise(seed), "label": label, "tags": [0, 1][: seed % 3], "seed": seed},
            )


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_tfds(tmp_path, file_format):
    NoiseSquares(data_dir=tmp_path, file_format=file_format).download_and_prepare(
        download_config=tfds.download.DownloadConfig(num_shards=2)
    )
    data = load_dataset("tfds:noise_squares", root=tmp_path, group_column="seed")
    assert kinds(data) == [("extra", "unused_split"), ("test", "unlabelled")]
    data = data.prepare(OWN_SIZE, hold_out=False)
    seeds = [int(group) for group in data.train.groups]
    assert (data.class_names, len(data.validation), len(data.test)) == (["odd", "even"], 2, 0)
    assert sorted(seeds) == list(range(12))
    assert data.train.labels.tolist() == [1 - seed % 2 for seed in seeds]
    assert np.array_equal(data.train.pixels(range(12)), [noise(seed) for seed in seeds])
    assert np.array_equal(read_pixels(data.train.source(7)), noise(seeds[7]))

    tagged = load_dataset("tfds:noise_squares", root=tmp_path, label_column="tags")
    assert tagged.train.labels.sum(1).tolist() == [seed % 3 for seed in seeds]
    with pytest.raises(InputError, match='--label-column with one of "label", "tags"'):
        load_dataset("tfds:noise_squares", root=tmp_path, label_column="colour")


def test_an_unknown_tfds_name(tmp_path):
    with pytest.raises(InputError, match="has no tfds:no_such_set"):
        load_dataset("tfds:no_such_set", root=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["scratch", "paper"])
def test_training_on_tfds_with_no_room_to_keep_pixels(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(Scratch, "with_room_for", lambda size, folder: None)
    NoiseSquares(data_dir=tmp_path).download_and_prepare()
    data = load_dataset("tfds:noise_squares", root=tmp_path)
    run = dk.fine_tune("densenet-bc-10-4", data, recipe=recipe, epochs=8)
    assert (run.settings["classes"], run.evaluation.split) == (["odd", "even"], "validation")
    assert run.history[-1]["loss"] < run.history[0]["loss"]
