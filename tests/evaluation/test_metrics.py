import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from densenet_keras.evaluation import Evaluation
from densenet_keras.spec import LabelSpec
from densenet_keras.task import Task

THREE = LabelSpec(("a", "b", "c"))


def answered(truth, answers, labels=THREE, **fields):
    return Evaluation(labels, np.array(truth), np.eye(len(labels.names))[answers], **fields)


def test_single_label_figures():
    result = answered([0, 0, 0, 1], [0, 0, 1, 1])
    assert result.accuracy == result["accuracy"] == result.baseline == 0.75
    assert result.balanced_accuracy == pytest.approx(5 / 6)
    assert result["interval"] == list(result.interval())
    assert result.per_class == {
        "a": {"images": 3, "recall": 2 / 3, "precision": 1},
        "b": {"images": 1, "recall": 1, "precision": 0.5},
    }
    assert 'none of these images has them: "c"' in str(result)
    assert "(95% interval 19.4% to 99.4%)" in result.headline()
    assert "always guessing gets 75.0%" in result.headline()


def test_multi_label_figures_skip_a_label_that_never_occurs():
    truth = np.array([[1, 0], [0, 0], [1, 0], [0, 0]])
    scores = np.array([[0.9, 0.1], [0.6, 0.1], [0.5, 0.1], [0.1, 0.1]])
    result = Evaluation(LabelSpec(("a", "b"), (0.55, 0.5)), truth, scores)
    assert result.mean_auroc == 0.75
    assert result.per_class["a"]["recall"] == 0.5
    assert result.per_class["b"]["auroc"] is None
    assert "the mean covers 1 of 2 labels" in result.headline()
    assert "accuracy" not in json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert not hasattr(result, "accuracy")
    nothing = replace(result, truth=truth * np.nan)
    assert json.loads(json.dumps(nothing.to_dict(), allow_nan=False))["interval"] is None
    assert "Mean AUROC - on 4 images" in str(nothing)


def test_figures_match_scikit_learn_with_ties_and_ignored_labels():
    random, labels = np.random.default_rng(0), LabelSpec(("a",), (0.5,))
    truth = random.choice([0, 1, np.nan], (300, 1))
    scores = (0.05 + 0.6 * random.random((300, 1)) + 0.3 * (truth == 1)).round(1).clip(0.1, 0.9)
    known = ~np.isnan(truth)
    pair = truth[known], scores[known]
    result, task = Evaluation(labels, truth, scores), Task.of(labels)
    assert result.score == pytest.approx(metrics.roc_auc_score(*pair))
    assert result.per_class["a"]["auroc"] == pytest.approx(result.score)
    assert result.mean_average_precision == pytest.approx(metrics.average_precision_score(*pair))
    assert result.per_class["a"]["precision"] == metrics.precision_score(pair[0], pair[1] >= 0.5)
    curve = metrics.roc_curve(*pair, drop_intermediate=False)[:2]
    np.testing.assert_allclose(result.roc_curves()["a"], curve)
    assert task.log_loss(task.logits_of(scores), truth) == pytest.approx(metrics.log_loss(*pair))
    assert task.is_right(scores, truth)[~known[:, 0]].all()


def test_two_classes_get_auroc_and_sensitivity():
    truth = np.r_[np.zeros(19, int), 1, 1, 1, 1]
    ill = np.r_[np.arange(1, 20) / 40, 0.01, 0.46, 0.8, 0.9]
    result = Evaluation(LabelSpec(("well", "ill")), truth, np.c_[1 - ill, ill])
    assert result["auroc"] == pytest.approx(metrics.roc_auc_score(truth, ill))
    assert result.sensitivity["ill"] == {"0.9": 0.75, "0.95": 0.5, "0.99": None}
    assert "AUROC 0.737" in result.headline()
    assert "at 95% specificity" in str(result)


def test_groups_widen_the_interval():
    alone = answered([0] * 100, [0] * 80 + [1] * 20)
    assert replace(alone, units=np.arange(100) // 10).interval() == pytest.approx(
        answered([0] * 10, [0] * 8 + [1] * 2).interval()
    )


def test_recall_is_never_read_off_the_images_that_chose_the_threshold():
    # The threshold lies just under the lowest positive, where no other image would have put it.
    scores = np.r_[np.linspace(0.01, 0.1, 30), 0.12, np.linspace(0.7, 0.9, 9)][:, None]
    truth, labels = (scores > 0.11) * 1.0, LabelSpec(("a",), (0.11,))
    test = Evaluation(labels, truth, scores, "test")
    assert test.per_class["a"]["recall"] == 1
    validation = replace(test, split="validation")
    assert validation.per_class["a"]["recall"] == 0.9
    assert "chose the thresholds" in str(validation)
    mixed = replace(test, labels=LabelSpec(("a",), (0.2,)), tuned_on=np.arange(40) == 30)
    assert mixed.per_class["a"]["recall"] == 1


def test_the_headline_says_which_images_scored_and_whether_they_lean_high():
    validation = answered([0] * 50, [0] * 48 + [1] * 2, split="validation")
    assert "96.0% on 50 validation images" in validation.headline()
    assert "leans high" in validation.headline()
    assert validation["leans_high"]
    assert "too high" in replace(validation, split="training").headline()
    assert not replace(validation, tuned_on=np.arange(50) == 0)["leans_high"]

    folds = answered([0] * 500, [0] * 453 + [1] * 47, split="cross-validation")
    result = replace(validation, cross_validation=folds)
    assert result.headline().startswith("Accuracy 90.6% on 500 images by cross-validation")
    assert result["cross_validation"].items() >= {"images": 500, "accuracy": 0.906}.items()
    test = replace(result, split="test").headline()
    assert test.startswith("Accuracy 96.0% on 50 test images")
    assert "90.6% on 500" in test
    assert "leans" not in test


def test_how_much_can_be_answered():
    sure = np.linspace(0.99, 0.6, 100)
    truth = (np.arange(100) >= 80).astype(int)
    result = Evaluation(THREE, truth, np.c_[sure, 1 - sure, 0 * sure], unsure=sure < 0.8)
    shares = [(row["share"], row["assured_share"]) for row in result.answerable]
    assert shares == [(0.88, 0.82), (0.84, 0.8), (0.8, None)]
    assert (result["unsure"], result["precision_when_sure"]) == (51, 1)


def test_balance_is_suggested_only_where_it_would_help():
    truth = np.r_[np.zeros(95, int), np.ones(5, int)]
    labels, rare = LabelSpec(("good", "cracked")), 0.01 + 0.3 * truth
    result = Evaluation(labels, truth, np.c_[1 - rare, rare])
    assert 'only 0% of the images of the rare class "cracked"' in result.balance_advice()
    assert result.balance_advice(training_truth=np.arange(100) % 2) is None
    assert answered(truth, truth, labels).balance_advice() is None


def test_a_notebook_gets_escaped_tables_and_pandas():
    labels = LabelSpec(("<b>a", "b", "<i>c"))
    result = answered([0, 0, 1], [0, 1, 1], labels, by=("<u>site", ["<s>x", "y", "y"]))
    page = result._repr_html_()
    assert all(f"&lt;{name}" in page for name in ("b&gt;a", "i&gt;c", "u&gt;site", "s&gt;x"))
    assert not any(name in page for name in ("<b>a", "<i>", "<u>", "<s>"))
    assert result.to_pandas()["recall"].to_dict() == {"<b>a": 0.5, "b": 1}
    assert result["by"]["groups"]["y"]["accuracy"] == 0.5


def test_scoring_imports_nothing_slow():
    code = (
        "import sys, densenet_keras.evaluation\n"
        "print({'sklearn', 'scipy.stats', 'tensorflow', 'pandas'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
