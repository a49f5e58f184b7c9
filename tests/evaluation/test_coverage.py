"""Seeded simulations: every interval holds its 95%, and a precision cut keeps its promise."""

from statistics import NormalDist

import numpy as np
import pytest
from scipy.stats import binomtest

from densenet_keras.errors import InputError
from densenet_keras.evaluation.abstention import unsure_cut
from densenet_keras.evaluation.intervals import Estimate

TRIALS = 400


def assert_covers(truth, draw_interval, widest):
    random = np.random.default_rng(0)
    low, high = np.transpose([draw_interval(random) for _ in range(TRIALS)])
    # Two standard errors of the simulation below 95%.
    assert np.mean((low <= truth) & (truth <= high)) >= 0.928
    assert np.mean(high - low) < widest


@pytest.mark.parametrize(("right", "images"), [(0, 5), (1, 1), (48, 50), (50, 50), (453, 500)])
def test_independent_images_get_the_exact_binomial_interval(right, images):
    interval = Estimate.of_share(np.arange(images) < right, None).interval()
    assert interval == pytest.approx(tuple(binomtest(right, images).proportion_ci()))


@pytest.mark.parametrize(
    ("groups", "size", "accuracy", "correlation", "widest"),
    [
        (30, 1, 0.99, 0.5, 0.15),
        (30, 10, 0.9, 0.001, 0.13),
        (30, 10, 0.9, 0.3, 0.18),
        (30, 10, 0.95, 0.99, 0.2),
        (5, 20, 0.6, 0.3, 0.65),
        (100, None, 0.85, 0.5, 0.17),
    ],
)
def test_accuracy(groups, size, accuracy, correlation, widest):
    def draw(random):
        units = np.arange(groups).repeat(size or random.geometric(0.15, groups))
        strength = 1 / correlation - 1
        rates = random.beta(accuracy * strength, (1 - accuracy) * strength, groups)
        return Estimate.of_share(random.random(len(units)) < rates[units], units).interval()

    assert_covers(accuracy, draw, widest)


def ranked(random, area, marks, units, spread=1.0):
    """An estimate from scores whose true AUROC is `area`. A unit's images score much alike."""
    noise = 0.9**0.5 * random.normal(size=marks.shape)[units]
    noise += 0.1**0.5 * random.normal(size=noise.shape)
    gap = NormalDist().inv_cdf(area) * np.hypot(1, spread)
    scores = np.where(marks[units], noise * spread + gap, noise)
    return Estimate.of_mean_auroc(scores, marks[units], units)


def some_marks(random, positives, groups, labels):
    return random.permuted(np.tile(np.arange(groups)[:, None] < positives, labels), axis=0)


@pytest.mark.parametrize(
    ("positives", "groups", "size", "labels", "area", "spread", "widest"),
    [
        (1, 70, 1, 1, 0.8, 1, 1),
        (1, 70, 1, 8, 0.8, 1, 0.6),
        (1, 70, 1, 8, 0.7, 4, 0.65),
        (20, 100, 1, 1, 0.95, 1, 0.2),
        (200, 1000, 1, 1, 0.9, 1, 0.055),
        (8, 30, 6, 3, 0.8, 1, 0.3),
    ],
)
def test_auroc(positives, groups, size, labels, area, spread, widest):
    def draw(random):
        marks = some_marks(random, positives, groups, labels)
        return ranked(random, area, marks, np.arange(groups).repeat(size), spread).interval()

    assert_covers(area, draw, widest)


@pytest.mark.parametrize(
    ("groups", "size", "better", "worse", "widest"),
    [
        (20, 1, 0.15, 0, 0.5),
        (100, 1, 0.03, 0, 0.11),
        (300, 1, 0.1, 0.05, 0.1),
        (20, 8, 0.3, 0.1, 0.7),
    ],
)
def test_a_difference_in_accuracy(groups, size, better, worse, widest):
    def draw(random):
        units = np.arange(groups).repeat(size)
        change = random.choice([1, -1, 0], groups, p=[better, worse, 1 - better - worse])[units]
        old, new = Estimate.of_share(change <= 0, units), Estimate.of_share(change >= 0, units)
        return new.interval_of_gain_over(old)

    assert_covers(better - worse, draw, widest)


@pytest.mark.parametrize(
    ("positives", "size", "widest"), [(10, 1, 0.6), (30, 1, 0.3), (30, 5, 0.3)]
)
def test_a_difference_in_auroc(positives, size, widest):
    def draw(random):
        marks, units = some_marks(random, positives, 100, 2), np.arange(100).repeat(size)
        old, new = (ranked(random, area, marks, units) for area in (0.8, 0.85))
        return new.interval_of_gain_over(old)

    assert_covers(0.05, draw, widest)


@pytest.mark.parametrize(
    ("groups", "size", "floor", "slope", "fewest_granted"),
    [
        (60, 1, 0.01, 0.1, 0.3),
        (400, 1, 0.0, 0.4, 0.8),
        (150, 4, 0.0, 0.3, 0.5),
        # No cut is good enough, but many are close: a search without care finds a lucky one.
        (300, 1, 0.101, 0.0, 0),
        (60, 5, 0.101, 0.0, 0),
    ],
)
def test_a_precision_cut_keeps_its_promise(groups, size, floor, slope, fewest_granted):
    """Doubt is uniform on 0 to 1, and an answer is wrong with chance floor + slope * doubt ** 2."""
    random, units = np.random.default_rng(0), np.arange(groups).repeat(size)
    trials, errors = 120, []
    for _ in range(trials):
        doubt = random.random(groups)
        right = random.random(groups) > floor + slope * doubt**2
        try:
            cut = unsure_cut(1 - doubt.round(2)[units], right[units], 0.9, units)
        except InputError:
            continue
        errors.append(floor + slope * (1 - cut) ** 2 / 3)
    assert len(errors) >= fewest_granted * trials
    assert np.sum(np.array(errors) > 0.1) <= 0.05 * trials


def test_a_refusal_says_how_many_images_it_takes():
    confidence, flawless = np.linspace(1, 0.5, 299), np.ones(299, bool)
    assert unsure_cut(confidence, flawless, 0.99) == 0.5
    with pytest.raises(InputError, match=r"^298 held-out .* at least 299 .*precision 0\.98\.$"):
        unsure_cut(confidence[1:], flawless[1:], 0.99)
    with pytest.raises(InputError, match=r"worth 145 as they come in groups, .* at least 598 "):
        unsure_cut(confidence[:290], flawless[:290], 0.99, np.arange(290) // 2)
    with pytest.raises(InputError, match=r"right only 8\d\.\d% of the time"):
        unsure_cut(confidence, np.arange(299) % 5 > 0, 0.9)
    with pytest.raises(InputError, match=r"like this one needs about \d,\d{3}\."):
        unsure_cut(confidence, np.arange(299) % 12 > 0, 0.9)
    with pytest.raises(InputError, match="between 0 and 1"):
        unsure_cut(confidence, flawless, 99)


def test_one_confident_mistake_does_not_spoil_a_cut():
    assert unsure_cut(np.linspace(1, 0.5, 200), np.arange(200) > 0, 0.95) == 0.5
