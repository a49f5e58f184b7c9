"""A run's scores, through cross-validation, further training and updates."""

import json
import shutil

import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.spec import LabelSpec
from densenet_keras.task import Task
from densenet_keras.training import fine_tuning
from densenet_keras.training.logistic import TIGHT
from tests.support import pretrained_model, write_shapes


@pytest.fixture(scope="module")
def january(tmp_path_factory):
    folder = tmp_path_factory.mktemp("months") / "january"
    write_shapes(folder, per_class=20, seed=2)
    (folder / "red/0.jpg").rename(folder / "blue/wrong.jpg")
    return folder


@pytest.fixture(scope="module")
def first(january):
    return dk.fine_tune(pretrained_model(), january, out=january.parent / "run")


def test_small_data_gets_a_head_and_a_headline_from_every_image(first):
    assert [record["phase"] for record in first.history] == ["head"]
    metrics = json.loads((first.folder / "metrics.json").read_text())
    assert metrics["cross_validation"]["images"] == 60
    assert "60" in first.evaluation.headline()


def test_a_wrong_label_in_training_is_found(first):
    unseen = first.evaluation.cross_validation
    assert unseen.files[dk.mistakes(unseen)[0].row].endswith("blue/wrong.jpg")
    assert "wrong.jpg" in (first.folder / "report.html").read_text()


def test_folds_do_not_flatter_labels_that_mean_nothing():
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (48, 32, 32, 3), np.uint8)
    data = dk.load_dataset((images, np.arange(48) % 2))
    model = pretrained_model(classes=2)
    run = dk.fine_tune(model, data, folds=3, epochs=4, learning_rate=0.01)
    scored = run.evaluation.cross_validation
    assert sorted(scored.files) == sorted(data.train.names)
    assert scored.interval()[0] < 0.5
    assert run.settings["command"] is None
    np.testing.assert_allclose(
        run.evaluation.probabilities, model(run.splits.validation.pixels(range(6))), atol=0.01
    )


def test_further_training_never_validates_on_what_was_learned(first, january, tmp_path):
    moved = shutil.copytree(january, tmp_path / "moved")
    for number, file in enumerate(sorted(moved.glob("*/*"))):
        file.rename(file.with_name(f"renamed-{number}.jpg"))
    write_shapes(tmp_path / "february", per_class=20, seed=3)
    second = dk.fine_tune(first.folder, moved, tmp_path / "february", out=tmp_path / "second")
    third = dk.fine_tune(second.model, january, seed=7)

    def contents(split):
        return {pixels.tobytes() for pixels in split.pixels(range(len(split)))}

    learned = contents(first.splits.train) | contents(second.splits.train)
    assert len(second.splits.validation) > len(first.splits.validation)
    assert not learned & (contents(second.splits.validation) | contents(third.splits.validation))
    assert second.evaluation.cross_validation.images == 120 - len(first.splits.train)


def test_losing_classes_must_be_asked_for(first, tmp_path):
    write_shapes(tmp_path, per_class=8, seed=4)
    shutil.rmtree(tmp_path / "green")
    with pytest.raises(dk.InputError, match=r'"green".*--drop-classes'):
        dk.fine_tune(first.folder, tmp_path)
    run = dk.fine_tune(first.folder, tmp_path, drop_classes=True)
    assert dk.class_names_of(run.model) == ["blue", "red"]


def test_the_model_is_saved_before_it_is_scored(january, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "final_evaluation", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        dk.fine_tune(pretrained_model(), january, out=tmp_path)
    assert dk.class_names_of(tmp_path) == ["blue", "green", "red"]


@pytest.mark.parametrize("balance", [False, True])
def test_a_rare_classs_score_is_its_probability(balance):
    def tinted(common, rare, seed):
        random, labels = np.random.default_rng(seed), np.repeat([0, 1], [common, rare])
        tints = 110 + random.normal(20 * labels, 10)[:, None, None, None]
        return (tints + random.normal(0, 3, (len(labels), 32, 32, 3))).astype(np.uint8), labels

    test = tinted(300, 300, seed=1) if balance else tinted(570, 30, seed=1)
    data = {"train": tinted(950, 50, seed=0), "test": test}
    result = dk.fine_tune(pretrained_model(classes=2), data, recipe="head", balance=balance)
    scores, truth = result.evaluation.probabilities[:, 1], result.evaluation.truth
    assert scores.mean() == pytest.approx(truth.mean(), rel=0.25)
    assert truth[scores > 0.5].mean() == pytest.approx(scores[scores > 0.5].mean(), abs=0.15)


def test_the_regression_is_scikit_learns_and_skips_ignored_labels():
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    features = random.normal(3, (1, 2, 50), (200, 3)).astype(np.float32)
    marks = (features[:, :1] + random.normal(size=(200, 1)) > 3).astype(np.float32)
    marks[:40] = np.nan
    kernel, bias = TIGHT.fit(Task.of(LabelSpec(("a",), (0.5,))), features, marks)
    standardised = (features - features.mean(0)) / features.std(0)
    theirs = LogisticRegression(alpha=3 / TIGHT.prior_variance).fit(
        standardised[40:], marks[40:, 0]
    )
    expected = theirs.decision_function(standardised)
    np.testing.assert_allclose((features @ kernel + bias)[:, 0], expected, atol=0.02)


@pytest.mark.slow
def test_the_default_recipe_is_accurate_on_real_photos(shared_data):
    """Coloured squares can be told apart with random features, and diseased leaves cannot."""
    data = dk.load_dataset(shared_data / "beans", exclude="train/*/*[1-6].jpg")
    run = dk.fine_tune("densenet121", data, image_size=128)
    assert any(record["phase"] == "training" for record in run.history)
    assert run.evaluation.accuracy > 0.84
