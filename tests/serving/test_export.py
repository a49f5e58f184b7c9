import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import densenet_keras as dk
from densenet_keras import models
from densenet_keras.exporting.checks import check_export, check_stock_ops
from densenet_keras.exporting.publishing import publish, staging_folder
from densenet_keras.exporting.samples import WARM_UP_FILE, sample_inputs
from densenet_keras.images import read_pixels
from densenet_keras.inference.runtime import is_export, list_versions, open_runtime
from tests.serving.support import CLASSES, photo
from tests.support import tiny_model

PHOTOS = [photo(1), photo(2, (30, 90), "PNG"), photo(3, (300, 200), "WEBP")]
FILES = {"image_bytes": np.array(PHOTOS, object)}


@pytest.fixture(scope="module")
def runtime(export_dir):
    with closing(open_runtime(export_dir)) as opened:
        yield opened


def keras_answers(model):
    spec = models.spec_of(model).image
    return models.probabilities(model, np.stack([read_pixels(data, spec) for data in PHOTOS]))


def test_files_get_the_keras_models_probabilities(runtime, model):
    outputs = runtime.run("probabilities", FILES)
    np.testing.assert_allclose(outputs["probabilities"], keras_answers(model), atol=2e-3)
    assert [name.decode() for name in outputs["classes"][2]] == list(CLASSES)
    assert runtime.spec == models.spec_of(model)


def test_default_signature_ranks_the_best_five(runtime, model):
    outputs, expected = runtime.run("serving_default", FILES), keras_answers(model)
    assert set(outputs) == {"classes", "scores"}
    np.testing.assert_allclose(outputs["scores"], -np.sort(-expected)[:, :5], atol=2e-3)
    assert outputs["classes"][0, 0].decode() == CLASSES[expected[0].argmax()]


def test_multi_label_export_gives_every_label_and_its_threshold(tagger_dir, tagger):
    with closing(open_runtime(tagger_dir)) as runtime:
        ranked = runtime.run("serving_default", FILES)
        ordered = runtime.run("probabilities", FILES)
        assert set(runtime.signatures["classify"].outputs) == {"classes", "scores"}
    assert ranked["scores"].shape == (3, len(CLASSES))
    np.testing.assert_array_equal(ranked["selected"], ranked["scores"] >= 0.5)
    np.testing.assert_array_equal(ordered["thresholds"], np.full((3, len(CLASSES)), 0.5))
    np.testing.assert_allclose(ordered["probabilities"], keras_answers(tagger), atol=2e-3)


@pytest.mark.parametrize(
    ("signature", "inputs", "words"),
    [
        ("nope", FILES, "Choose from"),
        ("probabilities", {"x": FILES["image_bytes"]}, "image_bytes"),
        ("probabilities", {"image_bytes": np.array([b"text"], object)}, "Image 0"),
        ("pixels", {"images": np.zeros((1, 8, 8, 4), np.uint8)}, "shape"),
        ("pixels", {"images": np.zeros((1, 8, 8, 3), np.float32)}, "uint8"),
    ],
)
def test_bad_input_gets_one_clean_line(runtime, signature, inputs, words):
    with pytest.raises(dk.InputError, match=words) as caught:
        runtime.run(signature, inputs)
    assert not {"\n", "{"} & set(str(caught.value))


@pytest.mark.slow
def test_each_weight_is_stored_once(densenet121_dir):
    size = sum(path.stat().st_size for path in densenet121_dir.rglob("*") if path.is_file())
    assert size < 1.2 * 4 * 8_000_000  # Eight million weights of four bytes.


def test_every_signature_has_a_warm_up_request_that_runs(export_dir, runtime):
    warmed = []
    for record in tf.data.TFRecordDataset(str(export_dir / "1" / WARM_UP_FILE)):
        request = PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()}
        outputs = runtime.run(request.model_spec.signature_name, inputs)
        assert {len(output) for output in outputs.values()} == {2}
        warmed.append(request.model_spec.signature_name)
    assert sorted(warmed) == sorted(runtime.signatures)


def test_export_made_under_a_strict_umask_is_readable_by_all(export_dir):
    assert {path.name for path in export_dir.iterdir()} == {"1", "README.md", "tf_serving.protoset"}
    for path in (export_dir, *export_dir.rglob("*")):
        assert path.stat().st_mode & 0o7 == (0o5 if path.is_dir() else 0o4), path


def test_check_refuses_an_export_that_differs_from_the_model(export_dir):
    other = tiny_model(CLASSES, seed=5)
    with pytest.raises(dk.DenseNetKerasError, match="differs from the Keras model"):
        check_export(export_dir / "1", other, sample_inputs(models.spec_of(other).image))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (tf.function(lambda x: tf.numpy_function(np.sin, [x], tf.float32)), "PyFunc"),
        (tf.function(lambda x: x + 1, jit_compile=True), "XLA"),
    ],
)
def test_check_refuses_what_stock_tf_serving_cannot_run(tmp_path, function, words):
    signature = function.get_concrete_function(tf.TensorSpec([1], name="x"))
    tf.saved_model.save(tf.Module(), str(tmp_path), signature)
    with pytest.raises(dk.DenseNetKerasError, match=words):
        check_stock_ops(tmp_path)


def test_failed_export_leaves_nothing(tmp_path):
    broken = tiny_model()
    broken.weights[-1].assign(np.full(broken.weights[-1].shape, np.nan))
    with pytest.raises(dk.InputError, match="not finite"):
        dk.export(broken, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_wrong_destination_is_refused(export_dir, model):
    with pytest.raises(dk.InputError, match="folder above"):
        dk.export(model, export_dir / "1")
    with pytest.raises(dk.InputError, match="Cannot write"):
        dk.export(model, export_dir / "README.md")


def test_simultaneous_exports_each_take_the_next_number(tmp_path):
    (tmp_path / "009").mkdir()

    def add_version(index):
        with staging_folder(tmp_path) as staged:
            staged.mkdir()
            (staged / "saved_model.pb").write_text(str(index))
            return publish(staged, tmp_path).name

    with ThreadPoolExecutor(8) as threads:
        names = sorted(threads.map(add_version, range(24)))
    assert names == [str(number) for number in range(10, 34)]


def test_versions_are_numbered_folders_that_hold_a_model(toy_dir):
    for name in ("10", "007", "backup"):
        shutil.copytree(toy_dir / "1", toy_dir / name)
    (toy_dir / "11").mkdir()
    assert list(list_versions(toy_dir)) == [1, 7, 10]
    assert list_versions(toy_dir / "007") == {7: toy_dir / "007"}
    assert not is_export(toy_dir / "11")
    with closing(open_runtime(toy_dir)) as runtime:
        assert runtime.folder.name == "10"
        with pytest.raises(dk.InputError, match="densenet-keras export"):
            _ = runtime.spec
