import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import densenet_keras as dk
from densenet_keras import processor
from densenet_keras.exporting.publishing import publish, require_room, staging_folder
from densenet_keras.exporting.samples import WARM_UP_FILE
from densenet_keras.exporting.saved_model import check_signatures, check_stock_ops
from densenet_keras.images import read_pixels
from densenet_keras.inference.runtime import open_runtime
from densenet_keras.locations import list_versions
from densenet_keras.models import open_classifier
from tests.formats.support import with_nearest_mean_head
from tests.serving.support import CLASSES, photo
from tests.support import tiny_model, write_shapes

PHOTOS = [photo(1), photo(2, (30, 90), "PNG"), photo(3, (300, 200), "WEBP")]
FILES = {"image_bytes": np.array(PHOTOS, object)}


@pytest.fixture(scope="module")
def runtime(export_dir):
    with closing(open_runtime(export_dir)) as opened:
        yield opened


def keras_answers(model):
    classifier = open_classifier(model)
    return classifier.probabilities(
        np.stack([read_pixels(x, classifier.spec.image) for x in PHOTOS])
    )


def test_files_get_the_keras_models_probabilities(runtime, model):
    outputs = runtime.run("probabilities", FILES)
    np.testing.assert_allclose(outputs["probabilities"], keras_answers(model), atol=2e-3)
    assert [name.decode() for name in outputs["classes"][2]] == list(CLASSES)
    assert runtime.spec.labels == open_classifier(model).spec.labels


def test_default_signature_ranks_the_best_five(runtime, model):
    outputs, expected = runtime.run("serving_default", FILES), keras_answers(model)
    assert set(outputs) == {"classes", "scores"}
    np.testing.assert_allclose(outputs["scores"], -np.sort(-expected)[:, :5], atol=2e-3)
    assert outputs["classes"][0, 0].decode() == CLASSES[expected[0].argmax()]


@pytest.mark.slow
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
        assert {len(output) for output in outputs.values()} == {1}
        warmed.append(request.model_spec.signature_name)
    assert sorted(warmed) == sorted(runtime.signatures)


def test_export_made_under_a_strict_umask_is_readable_by_all(export_dir):
    assert {path.name for path in export_dir.iterdir()} == {"1", "README.md", "tf_serving.protoset"}
    for path in (export_dir, *export_dir.rglob("*")):
        assert path.stat().st_mode & 0o7 == (0o5 if path.is_dir() else 0o4), path


@pytest.mark.slow
def test_check_refuses_an_export_that_differs_from_the_model(export_dir):
    other = tiny_model(CLASSES, seed=5)
    with pytest.raises(dk.DenseNetKerasError, match="differs from the Keras model"):
        check_signatures(export_dir / "1", open_classifier(other))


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
        dk.export(broken, tmp_path / "out", format="keras")
    assert not list(tmp_path.iterdir())


def test_wrong_destination_is_refused(export_dir, model):
    with pytest.raises(dk.InputError, match="folder above"):
        dk.export(model, export_dir / "1")
    with pytest.raises(dk.InputError, match="Cannot write"):
        dk.export(model, export_dir / "README.md")


def test_bfloat16_answers_are_close_or_refused(export_dir, runtime, monkeypatch):
    monkeypatch.setattr(processor, "has_bfloat16", lambda: False)
    with pytest.raises(dk.InputError, match="no bfloat16 instructions"):
        open_runtime(export_dir, precision="bfloat16")
    monkeypatch.setattr(processor, "has_bfloat16", lambda: True)
    with closing(open_runtime(export_dir, precision="bfloat16")) as half:
        answers = (one.run("probabilities", FILES)["probabilities"] for one in (half, runtime))
        np.testing.assert_allclose(*answers, atol=0.03)


def test_a_version_that_loses_classes_needs_force(tmp_path):
    def export(classes, **options):
        return dk.export(tiny_model(classes), tmp_path, format="keras", **options).name

    assert export(["a", "b", "c"]) == "1"
    with pytest.raises(dk.InputError, match=r"lacks 1 of the 3 classes.*: \W?b\b.*--force"):
        export(["a", "c", "d"])
    assert export(["a", "c"], force=True) == "2"
    assert export(["d", "c", "a"]) == "3"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"format": "onnx"}, pytest.param({"int8": True}, marks=pytest.mark.exhaustive)]
)
def test_a_target_precision_marks_the_doubtful_answers(photos, tmp_path, options):
    model = with_nearest_mean_head(tiny_model(), dk.load_dataset(photos).train)
    with pytest.raises(dk.InputError, match="does not record which images it learned"):
        dk.export(model, tmp_path / "out", target_precision=0.8, data=photos, **options)

    write_shapes(tmp_path / "validation", per_class=30, seed=7)
    data = {"train": photos / "train", "validation": tmp_path / "validation"}
    with pytest.raises(dk.InputError, match="90 held-out images cannot show"):
        dk.export(model, tmp_path / "out", target_precision=0.99, data=data, **options)
    assert not (tmp_path / "out").exists()

    # The least sure images get wrong labels, so that the cut must leave them out.
    answers = sorted(dk.predict(model, tmp_path / "validation"), key=lambda one: one.scores[0])
    for number, one in enumerate(answers[:30]):
        shutil.move(one.file, tmp_path / "validation" / one.classes[-1] / f"moved{number}.jpg")
    version = dk.export(model, tmp_path / "out", target_precision=0.8, data=data, **options)
    cut, answers = open_runtime(version).spec.unsure_below, dk.predict(version, data["validation"])
    assert [one.unsure for one in answers] == [one.scores[0] < cut for one in answers]
    kept = [f"{os.sep}{one.classes[0]}{os.sep}" in one.file for one in answers if not one.unsure]
    assert 30 < len(kept) < 90 and np.mean(kept) > 0.8
    with pytest.raises(dk.InputError, match="as unsure, and this version would not"):
        dk.export(model, version.parent, format="onnx")


@pytest.mark.parametrize(
    "format",
    [
        "keras",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("savedmodel", "openvino")),
        *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ("onnx", "litert")),
    ],
)
def test_a_write_that_finds_no_room_is_explained(model, tmp_path, format):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(dk.DenseNetKerasError, match="no space for the export"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            dk.export(model, tmp_path / "out", format=format)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_too_little_room_is_refused_before_the_work(tmp_path):
    with pytest.raises(dk.DenseNetKerasError, match="MB are free"):
        require_room(tmp_path, 10**18)


# It takes the lock as an export does, without the wait for TensorFlow.
UNFINISHED = """
import filelock, os, sys, time
with filelock.FileLock(sys.argv[1] + ".lock"):
    os.makedirs(sys.argv[1] + "/version")
    print(flush=True)
    time.sleep(60)
"""


def test_what_a_killed_export_left_is_cleared_and_a_running_one_is_spared(tmp_path):
    other = tmp_path / ".unfinished-other"
    with subprocess.Popen([sys.executable, "-c", UNFINISHED, other], stdout=subprocess.PIPE) as job:
        try:
            job.stdout.readline()
            with staging_folder(tmp_path) as first, staging_folder(tmp_path):
                assert first.is_dir() and (other / "version").is_dir()
        finally:
            job.kill()
    (tmp_path / ".unfinished-before-locks/version").mkdir(parents=True)
    with staging_folder(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_simultaneous_exports_each_take_the_next_number(tmp_path):
    (tmp_path / "009").mkdir()

    def add_version(index):
        with staging_folder(tmp_path) as staged:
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
    assert not list_versions(toy_dir / "11")
    with closing(open_runtime(toy_dir)) as runtime:
        assert runtime.folder.name == "10"
        with pytest.raises(dk.InputError, match="densenet-keras export"):
            _ = runtime.spec
