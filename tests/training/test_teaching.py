"""Learning from unlabelled photos."""

import json
import shutil

import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.spec import LabelSpec
from densenet_keras.task import Task
from densenet_keras.training import teaching
from densenet_keras.training.inputs import Targets
from tests.support import pretrained_model, write_shapes

TASK = Task.of(LabelSpec(("a", "b", "c")))
RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.normal(size=(4, 64))


def lesson_for(pool_classes, informative_student=False, spread=0.7):
    """Thirty labelled images of classes 0 to 2, and a pool in which class 3 is unrelated."""
    classes, random = np.r_[np.arange(30) % 3, pool_classes], np.random.default_rng(1)
    clear = (CENTRES[classes] + random.normal(0, spread, (len(classes), 64))).astype(np.float32)
    noise = random.normal(3, 1, clear.shape).astype(np.float32)
    teacher, student = (noise, clear) if informative_student else (clear, noise)
    labelled = Targets(np.arange(30), classes[:30], np.ones(30, np.float32))
    pool, folds = np.arange(30, len(classes)), np.arange(30) // 6
    loads = teacher.__getitem__, student.__getitem__
    return teaching.prepare_lesson(TASK, labelled, folds, pool, *loads), classes


def test_unrelated_photos_are_left_out_and_the_rest_labelled_rightly():
    lesson, classes = lesson_for(np.r_[np.arange(300) % 3, [3] * 300])
    used = classes[lesson.targets.rows]
    assert 3 not in used and len(used) > 300
    assert (lesson.targets.truth.argmax(axis=1) == used).all()
    assert lesson_for([3] * 100)[0] is None


def test_a_tiny_pool_is_not_taught_on(capsys):
    assert lesson_for([0, 1, 2] * 7)[0] is None
    assert "at least 50 unlabelled photos" in capsys.readouterr().err


def test_photos_of_a_class_in_excess_count_for_less_and_none_for_more_than_a_label():
    lesson, classes = lesson_for([0] * 800 + [1] * 100 + [2] * 100)
    weights, classes = lesson.targets.weights[30:], classes[lesson.targets.rows[30:]]
    assert weights[classes == 0].mean() < weights[classes != 0].mean() / 2
    assert weights.max() < 1


def test_only_an_even_pool_changes_the_teachers_head(monkeypatch):
    def accuracy(pool_classes, rounds):
        monkeypatch.setattr(teaching, "_ROUNDS", rounds)
        lesson, classes = lesson_for(pool_classes, spread=2.5)
        return np.mean(lesson.logits(np.arange(30, len(classes))).argmax(axis=1) == classes[30:])

    even, uneven = np.arange(900) % 3, [0] * 810 + [1, 2] * 45
    assert accuracy(even, 4) > accuracy(even, 0) + 0.02
    assert accuracy(uneven, 4) == accuracy(uneven, 0)


@pytest.mark.parametrize("informative_student", [False, True])
def test_the_better_features_decide_the_labels(informative_student):
    lesson, classes = lesson_for([0, 1, 2] * 50, informative_student)
    assert (lesson.targets.truth.argmax(axis=1) == classes[lesson.targets.rows]).all()
    assert not informative_student or "the student's own features" in lesson.teacher


@pytest.mark.slow
def test_a_taught_run_resumes_exactly_and_never_learns_held_out_images(tmp_path, monkeypatch):
    import keras

    class Interrupt(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs):
            if epoch:
                raise KeyboardInterrupt

    monkeypatch.setattr(teaching, "TEACHER_SIDE", 42)
    data, pool = tmp_path / "data", tmp_path / "pool"
    write_shapes(data / "train", per_class=10, seed=0)
    write_shapes(data / "test", per_class=4, seed=1)
    write_shapes(pool, per_class=25, seed=2)
    shutil.copytree(data, pool / "all-the-labelled-ones")
    (pool / "broken.jpg").write_bytes(b"no picture")

    options = {"unlabelled": pool, "epochs": 2, "out": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        dk.fine_tune(pretrained_model(), data, callbacks=[Interrupt()], **options)
    resumed = dk.fine_tune(pretrained_model(), data, resume=True, out=tmp_path / "run")
    unbroken = dk.fine_tune(pretrained_model(), data, **options | {"out": None})
    for ours, theirs in zip(resumed.model.weights, unbroken.model.weights, strict=True):
        np.testing.assert_array_equal(ours, theirs)

    taught = json.loads((tmp_path / "run/metrics.json").read_text())["teaching"]
    assert taught["pool"] == 75 >= taught["used"] > 50
    assert resumed.model.count_params() == pretrained_model().count_params()
    assert "dinov2-small" in (tmp_path / "run/report.html").read_text()
    assert dk.evaluate(resumed.model, data).images == 12


@pytest.mark.slow
def test_several_labels_are_taught_and_cross_validated(tmp_path, monkeypatch):
    from PIL import Image

    monkeypatch.setattr(teaching, "TEACHER_SIDE", 42)
    marks = RANDOM.random((120, 3)) < 0.5
    images = (RANDOM.integers(0, 60, (120, 32, 32, 3)) + 180 * marks[:, None, None]).astype(
        np.uint8
    )
    for number, pixels in enumerate(images[50:]):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    data = dk.load_dataset((images[:50], marks[:50].astype(int)))
    run = dk.fine_tune(
        pretrained_model(classes=3),
        data,
        unlabelled=tmp_path,
        folds=2,
        epochs=1,
        out=tmp_path / "run",
    )
    assert json.loads((tmp_path / "run/metrics.json").read_text())["teaching"]["used"] >= 50
    assert run.evaluation.cross_validation.mean_auroc > 0.9
    assert np.mean((np.array(run.model(images[50:].astype(np.float32))) > 0.5) == marks[50:]) > 0.8
