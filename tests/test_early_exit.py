"""MSDNet, and cascades: training, routing, thresholds and exports."""

import json
import shutil
from math import inf

import keras
import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.evaluation.exit_plans import fit_plans
from densenet_keras.exporting.fitting_images import splits_for, unlearned_images
from densenet_keras.inference.early_exit import Cascade, ExitPlan
from densenet_keras.inference.graphs import Graphs
from densenet_keras.inference.routing import Router
from densenet_keras.inference.runtime import open_runtime
from densenet_keras.models import open_classifier
from densenet_keras.models.exits import legs_to
from densenet_keras.spec import LabelSpec
from densenet_keras.task import Task
from tests.formats.support import UNFAMILIAR, familiar_with_photos, probes
from tests.support import COLOURS, randomise, run_cli

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 1, 1, 3), np.uint8) * np.ones(
    (1, 16, 16, 1), np.uint8
)
THREE = Task.of(LabelSpec(("a", "b", "c")))


def small_msdnet(**options):
    keras.utils.set_random_seed(0)
    return dk.MSDNet((1, 2, 2), classes=list(COLOURS), input_shape=(16, 16, 3), **options)


@pytest.fixture(scope="module")
def untrained():
    return familiar_with_photos(randomise(small_msdnet()))


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    return dk.fine_tune(
        small_msdnet(), photos, epochs=8, out=tmp_path_factory.mktemp("msd") / "run"
    )


def test_each_exit_is_a_cheaper_model_with_the_same_answers(untrained):
    expected = open_classifier(untrained).probabilities_at_exits(PIXELS)
    stopped = [dk.at_exit(untrained, number) for number in (1, 2, 3)]
    assert dk.multiply_adds(stopped[0]) < dk.multiply_adds(stopped[2]) < dk.multiply_adds(untrained)
    for model, wanted in zip(stopped, expected, strict=True):
        np.testing.assert_allclose(model(PIXELS), wanted, atol=1e-6)
    with pytest.raises(dk.InputError, match="Choose from 1 to 3"):
        dk.at_exit(untrained, 0)


def test_the_legs_run_every_convolution_once(untrained):
    legs = legs_to(untrained, open_classifier(untrained).heads)
    names = [op.name for leg in legs for op in leg.graph.operations if hasattr(op, "kernel")]
    assert sorted(names) == sorted(
        layer.name for layer in untrained.layers if isinstance(layer, keras.layers.Conv2D)
    )


def spread_over_exits(model, closed=False):
    """A cascade that parts PIXELS among its exits, each image's exit, and its probabilities."""
    classifier = open_classifier(model)
    expected = classifier.probabilities_at_exits(PIXELS)
    sureness = Task.of(classifier.spec.labels).confidence(expected)
    first = inf if closed else float(np.sort(sureness[0])[-5:-3].mean())
    second = float(np.sort(sureness[1][sureness[0] < first])[3:5].mean())
    exits = np.where(sureness[0] >= first, 1, np.where(sureness[1] >= second, 2, 3))
    assert set(exits) == ({2, 3} if closed else {1, 2, 3})
    cascade = Cascade(classifier, (1, 2, 3), [ExitPlan((first, second), 0.5, 1.0, True)])
    return cascade, exits, expected[exits - 1, np.arange(len(PIXELS))]


def require_own_exits(router, exits, wanted):
    for rows in (np.arange(12), np.flatnonzero(exits == 2), np.arange(1), np.arange(0)):
        for features in (False, True):
            outputs = router(PIXELS[rows], features)
            assert np.asarray(outputs["exit"]).tolist() == exits[rows].tolist()
            np.testing.assert_allclose(outputs["probabilities"], wanted[rows], atol=1e-4)


@pytest.mark.parametrize("closed", [False, True])
def test_each_image_gets_the_answer_of_its_own_exit(untrained, closed):
    model = randomise(small_msdnet(classifier_activation="sigmoid")) if closed else untrained
    cascade, exits, wanted = spread_over_exits(model, closed)
    graphs = Graphs.of(cascade.classifier, cascade.thresholds)
    require_own_exits(graphs.router(), exits, wanted)
    require_own_exits(graphs.router(keras.ops), exits, wanted)


@pytest.mark.slow
@pytest.mark.parametrize(
    "format",
    ["openvino", *(pytest.param(x, marks=pytest.mark.exhaustive) for x in ("onnx", "litert"))],
)
def test_a_portable_cascade_passes_maps_from_file_to_file(untrained, photos, format, tmp_path):
    cascade, exits, wanted = spread_over_exits(untrained)
    runtime = open_runtime(dk.export(cascade, tmp_path, format=format))
    require_own_exits(runtime.from_pixels, exits, wanted)
    assert runtime.run("pixels", {"images": probes(16)})["unfamiliar"].tolist() == UNFAMILIAR

    small = open_runtime(
        dk.export(cascade, tmp_path, format=format, int8=True, data=photos / "train/red")
    )
    got, plain = (one.from_pixels(probes(16)[:2], True)["features"] for one in (small, runtime))
    assert 0 < np.abs(got - plain).mean() < 0.05 * np.abs(plain).mean()


@pytest.mark.parametrize(("features", "computed"), [(False, [4, 2]), (True, [4, 4])])
def test_no_image_is_computed_further_than_needed_nor_twice(features, computed):
    seen = []

    def step(state):
        seen.append(len(values := state["pixels"]))
        outputs = {"probabilities": values + 10 * len(seen), "features": values}
        return outputs | ({"stays": values % 2 == 1} if len(seen) == 1 else {})

    outputs = Router([step, step], (1, 2))(np.arange(4), features)
    assert (outputs["probabilities"].tolist(), seen) == ([10, 21, 12, 23], computed)


def simulated(images, easy_share, seed):
    """Two calibrated exits. The first can only guess at the hard images."""
    random = np.random.default_rng(seed)
    truth, easy = random.integers(0, 3, images), random.random(images) < easy_share
    sure = 0.997 * np.eye(3)[truth] + 0.001 + random.normal(0, 1e-4, (images, 3))
    guess = random.dirichlet([30] * 3, images)
    return np.stack([np.where(easy[:, None], sure, guess), sure]).astype(np.float32), truth


@pytest.mark.parametrize("seed", range(3))
def test_the_plan_that_keeps_accuracy_lets_only_the_easy_images_go(seed):
    plans = fit_plans(*simulated(1000, 0.7, seed), THREE, costs=(0.25, 1.25))
    plan = next(plan for plan in plans if plan.keeps_accuracy)
    assert plan.score >= 0.995
    assert plan.cost == pytest.approx(0.55, abs=0.04)
    assert plans[0].cost == 0.25 and not plans[0].keeps_accuracy


def test_an_exit_that_saves_nothing_is_closed():
    plans = fit_plans(*simulated(1000, 0.1, 0), THREE, costs=(0.25, 1.25))
    plan = next(plan for plan in plans if plan.keeps_accuracy)
    assert (plan.thresholds, plan.cost) == ((inf,), 1.0)


@pytest.mark.slow
def test_every_exit_learns_and_the_run_reopens(run, photos):
    for number in (1, 2, 3):
        assert dk.evaluate(run.folder, photos, exit=number).accuracy > 0.8
    assert (run.folder / "report.html").is_file()


@pytest.mark.slow
def test_a_budget_is_kept_in_python_and_in_the_export(run, photos, tmp_path):
    cascade = dk.adaptive(run.folder, budget=0.9)
    validated = dk.evaluate(cascade, {"train": photos / "train"})
    spent = np.take(cascade.costs, validated.exits - 1).mean()
    assert 0.7 < spent / dk.multiply_adds(dk.at_exit(run.model)) <= 0.9
    with pytest.raises(dk.InputError, match="first exit takes"):
        cascade.with_budget(0.01)

    expected = dk.predict(cascade, photos, embeddings=True)
    assert len({prediction.exit for prediction in expected}) > 1
    dk.export(cascade, tmp_path)
    with dk.Server(tmp_path, rest_port=0, grpc_port=0) as server:
        for source in (tmp_path, server.rest_url, server.grpc_url):
            got = dk.predict(source, photos, embeddings=True)
            assert [p.exit for p in got] == [p.exit for p in expected]
            assert [p.unfamiliar for p in got] == [p.unfamiliar for p in expected]
            for field in ("scores", "embedding"):
                values = ([getattr(p, field) for p in side] for side in (got, expected))
                np.testing.assert_allclose(*values, atol=1e-3)
        shares = (dk.evaluate(model, photos)["exit_shares"] for model in (server.rest_url, cascade))
        assert next(shares) == next(shares)


@pytest.mark.exhaustive
def test_an_msdnet_trains_further_on_other_classes_with_several_labels(run):
    marks = (PIXELS[:, 0, 0, :2] > 127).astype(np.float32)
    data = {"train": (PIXELS, marks), "validation": (PIXELS // 2 * 2 + 1, marks)}
    further = dk.fine_tune(run.folder, data, recipe="head")
    for number in (1, 2, 3):
        sums = dk.at_exit(further.model, number)(PIXELS).numpy().sum(axis=1)
        assert np.ptp(sums) > 0.1
    cheapest = dk.adaptive(further.model, data, budget=0.5)
    got, first = (dk.predict(model, PIXELS) for model in (cheapest, dk.at_exit(further.model, 1)))
    early = [row for row, prediction in enumerate(got) if prediction.exit == 1]
    assert early and all(got[row].selected == first[row].selected for row in early)


@pytest.mark.slow
def test_validation_images_are_known_again_without_the_run_folder(run, photos, tmp_path):
    """Also in a folder that has gained a copy of a test image, which must not be fitted to."""
    validation = unlearned_images(open_classifier(run.folder), None)
    assert len(validation) and validation.validated.all()

    moved = shutil.copytree(photos, tmp_path / "moved")
    shutil.copy(moved / "test/red/0.jpg", moved / "train/red/copy.jpg")
    data = splits_for(open_classifier(run.model), dk.load_dataset(moved))
    assert data.validation.validated.sum() == len(data.validation) == len(validation)
    assert not any("copy" in name for name in data.train.names + data.validation.names)


@pytest.mark.exhaustive
def test_a_classifier_inside_another_model_becomes_a_cascade(photos):
    inner = dk.create_model("densenet-bc-10-8", classes=list(COLOURS), input_shape=(32, 48, 3))
    model = keras.Sequential([keras.Input((32, 48, 3)), keras.layers.RandomFlip(), inner])
    plain = dk.fine_tune(model, photos, epochs=8).evaluation
    cascade = dk.adaptive(model, photos, budget=0.6)
    assert cascade.costs[0] == pytest.approx(dk.multiply_adds(model) / 4, rel=0.01)
    assert min(plain.accuracy, dk.evaluate(cascade, photos).accuracy) > 0.8


@pytest.mark.slow
def test_any_run_exports_adaptively_from_the_command_line(photos, tmp_path):
    run, export = tmp_path / "run", tmp_path / "export"
    plain = dk.fine_tune("densenet-bc-10-8", photos, epochs=8, out=run).evaluation
    assert run_cli("export", run, "--out", export, "--adaptive", "--int8").returncode == 0
    result = json.loads(run_cli("evaluate", export, photos, "--json").stdout)
    assert result["accuracy"] >= plain.accuracy - 0.005
    assert result["exit_shares"][0] > 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adaptive": True}, "with --data"),
        ({"adaptive": True, "format": "keras"}, "plain copy"),
        ({"budget": 0.5, "exit": 1}, "Leave out --exit"),
        ({"int8": True, "format": "savedmodel"}, "no fast int8"),
        ({"data": "photos"}, "use --data"),
        ({"target_precision": 99}, "between 0 and 1"),
        ({"format": "tflite"}, "Choose from"),
    ],
)
def test_senseless_exports_are_refused(untrained, tmp_path, options, message):
    with pytest.raises(dk.InputError, match=message):
        dk.export(untrained, tmp_path / "export", **options)
    assert not (tmp_path / "export").exists()
