import numpy as np
import pytest

from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.calibration import calibrate, fit_temperature
from densenet_keras.spec import LabelSpec
from densenet_keras.task import Task

TWO = LabelSpec(("common", "rare"))
SEVERAL = LabelSpec(("a", "b"), (0.5, 0.5))


def evidence(images, rare_share, seed):
    """Labels, and the exact logits for equally common classes."""
    random = np.random.default_rng(seed)
    truth = (random.random(images) < rare_share).astype(int)
    odds = 2 * random.normal(2 * truth - 1.0)
    return np.c_[-odds, odds] / 2, truth


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    honest = random.normal(0, 2, (4000, 5))
    truth = (honest + random.gumbel(size=honest.shape)).argmax(axis=1)
    labels = LabelSpec(tuple("abcde"))
    fitted = calibrate(labels, 3 * honest, truth)
    assert fitted.temperature == pytest.approx(3, rel=0.05)
    assert fit_temperature(3 * honest, truth) == pytest.approx(3, rel=0.05)
    before, after = (
        Evaluation(labels, truth, Task.of(labels).activate(logits)).calibration_error
        for logits in (3 * honest, fitted.apply(3 * honest))
    )
    assert before > 0.15
    assert after < 0.03


def test_a_rare_classs_high_score_comes_true_and_its_error_is_not_hidden():
    task = Task.of(TWO)
    fitted = calibrate(TWO, *evidence(1000, 0.05, seed=0))
    logits, truth = evidence(100_000, 0.05, seed=1)
    raw, calibrated = task.activate(logits), task.activate(fitted.apply(logits))
    assert truth[abs(raw[:, 1] - 0.9) < 0.03].mean() < 0.4
    assert truth[abs(calibrated[:, 1] - 0.9) < 0.03].mean() == pytest.approx(0.9, abs=0.06)
    assert Evaluation(TWO, truth, raw).calibration_errors["rare"] > 0.35
    assert Evaluation(TWO, truth, raw).calibration_error > 0.2
    assert Evaluation(TWO, truth, calibrated).calibration_error < 0.03


@pytest.mark.parametrize("held_out_share", [0.05, 0.5])
@pytest.mark.parametrize("images", [0, 4000])
def test_balanced_scores_are_true_for_equally_common_classes(held_out_share, images):
    prior, learned = np.log([0.95, 0.05]), evidence(4000, 0.05, seed=2)[1]
    logits, truth = evidence(images, held_out_share, seed=0)
    fitted = calibrate(TWO, logits + prior, truth, training_truth=learned, balance=True)
    logits, truth = evidence(20_000, 0.5, seed=1)
    result = Evaluation(TWO, truth, Task.of(TWO).activate(fitted.apply(logits + prior)))
    assert result.calibration_error < 0.03


def test_few_images_barely_move_a_calibrated_models_answers():
    logits, truth = evidence(20_000, 0.5, seed=99)
    fits = (calibrate(TWO, *evidence(30, 0.5, seed), training_truth=truth) for seed in range(30))
    accuracies = [np.mean(fit.apply(logits).argmax(1) == truth) for fit in fits]
    assert np.mean(accuracies) > np.mean(logits.argmax(1) == truth) - 0.005


def test_too_few_images_are_not_calibrated_on():
    fitted = calibrate(TWO, *evidence(9, 0.5, seed=0))
    assert (fitted.temperature, fitted.offsets.tolist()) == (1, [0, 0])
    assert "not calibrated" in fitted.notes[0]


def test_a_few_right_answers_do_not_make_a_model_certain():
    truth = np.arange(20) % 2
    logits = 12 * np.eye(2)[truth]
    assert 0.9 < Task.of(TWO).activate(calibrate(TWO, logits, truth).apply(logits)).max() < 0.99


def test_a_class_that_is_not_held_out_is_named_and_stays_possible():
    labels, truth = LabelSpec(("a", "b", "absent")), np.arange(200) % 2
    logits = 3 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(200, 3))
    fitted = calibrate(labels, logits, truth, training_truth=np.arange(300) % 3)
    assert '"absent"' in fitted.notes[0]
    assert fitted.apply(3 * np.eye(3)).argmax(axis=1).tolist() == [0, 1, 2]


def test_a_threshold_is_fitted_only_on_enough_positives():
    truth = np.zeros((70, 2))
    truth[:15, 0] = truth[0, 1] = 1
    logits = np.random.default_rng(0).normal(-3, 0.3, truth.shape) + [2, 0] * truth
    fitted = calibrate(SEVERAL, logits, truth)
    selected = Task.of(SEVERAL).activate(fitted.apply(logits)) >= fitted.thresholds
    assert selected[:, 0].tolist() == (truth[:, 0] == 1).tolist()
    assert (fitted.thresholds[1], selected[:, 1].sum()) == (0.5, 0)
    assert fitted.thresholds[0] != 0.5
    assert '"b"' in fitted.notes[0]


def test_ignored_labels_change_no_calibration():
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, (60, 2)).astype(float)
    logits = random.normal(2 * truth - 1)
    plain = calibrate(SEVERAL, logits, truth)
    padded = calibrate(SEVERAL, np.r_[logits, -logits], np.r_[truth, truth * np.nan])
    assert padded.apply(logits) == pytest.approx(plain.apply(logits), abs=0.005)
    assert padded.thresholds == pytest.approx(plain.thresholds, abs=0.005)
