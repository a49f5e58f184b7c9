import json
import shutil

import numpy as np
import pytest
from scipy.special import softmax

import densenet_keras as dk
from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.calibration import calibration_error, fit_temperature, fit_thresholds
from densenet_keras.spec import LabelSpec
from tests.support import tiny_model


def test_single_label_figures():
    result = Evaluation(LabelSpec(("a", "b", "c")), np.array([0, 0, 0, 1]), np.eye(3)[[0, 0, 1, 1]])
    assert result.accuracy == 0.75
    assert result.balanced_accuracy == pytest.approx(5 / 6)
    assert result.per_class == {
        "a": {"images": 3, "recall": 2 / 3, "precision": 1},
        "b": {"images": 1, "recall": 1, "precision": 0.5},
    }


def test_multi_label_figures_skip_a_label_that_never_occurs():
    truth = np.array([[1, 0], [0, 0], [1, 0], [0, 0]])
    scores = np.array([[0.9, 0.1], [0.6, 0.1], [0.5, 0.1], [0.1, 0.1]])
    result = Evaluation(LabelSpec(("a", "b"), (0.55, 0.5)), truth, scores)
    assert result.mean_auroc == 0.75
    assert result.per_class["a"]["recall"] == 0.5
    assert result.per_class["b"]["auroc"] is None
    assert "accuracy" not in json.loads(json.dumps(result.to_dict(), allow_nan=False))


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    honest = random.normal(0, 2, (4000, 5))
    truth = (honest + random.gumbel(size=honest.shape)).argmax(axis=1)
    temperature = fit_temperature(3 * honest, truth)
    assert temperature == pytest.approx(3, rel=0.05)
    assert calibration_error(softmax(3 * honest, axis=1), truth) > 0.15
    assert calibration_error(softmax(3 * honest / temperature, axis=1), truth) < 0.03


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits = 4 * np.eye(3)
    assert softmax(logits / fit_temperature(logits, np.arange(3)), axis=1).max() < 0.9


def test_thresholds_fall_between_the_classes():
    scores = np.array([[0.1, 0.5], [0.2, 0.5], [0.3, 0.5], [0.4, 0.5]])
    truth = np.array([[0, 0], [0, 0], [1, 0], [1, 0]])
    assert fit_thresholds(scores, truth) == pytest.approx((0.25, 0.5))


def test_labels_are_matched_by_name(photos, tmp_path):
    model = tiny_model()
    shutil.copytree(photos / "test/red", tmp_path / "red")
    (tmp_path / "red/broken.jpg").write_bytes(b"not an image")
    result = dk.evaluate(model, tmp_path)
    named_red = [p.classes[0] == "red" for p in dk.predict(model, photos / "test/red")]
    assert (result.split, result.images, result.left_out) == ("all", 6, 1)
    assert result.truth.tolist() == [2] * 6
    assert result.accuracy == np.mean(named_red)

    (tmp_path / "red").rename(tmp_path / "pink")
    with pytest.raises(dk.InputError, match=r"does not know.*pink"):
        dk.evaluate(model, tmp_path)
