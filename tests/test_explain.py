import io
from dataclasses import replace

import keras
import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import densenet_keras as dk
from densenet_keras.data import Problem
from densenet_keras.evaluation import Evaluation
from densenet_keras.images import read_pixels
from densenet_keras.models import spec_of, update_spec
from densenet_keras.spec import ImageSpec, LabelSpec
from tests.support import run_cli, tiny_model

HOSTILE = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    return dk.fine_tune("densenet-bc-10-8", photos, out=tmp_path_factory.mktemp("run"), epochs=4)


def red_in_the_top_right(height=120, width=200):
    pixels = np.random.default_rng(0).integers(60, 180, (height, width, 3), dtype=np.uint8)
    pixels[: height // 3, -width // 3 :] = (220, 40, 40)
    return pixels


def hottest(heat_map):
    """Where the drawing is brightest on a black copy of the photo, as fractions (down, across)."""
    black = np.zeros_like(np.asarray(heat_map.draw()))
    drawn = np.asarray(replace(heat_map, source=black).draw()).sum(axis=2)
    return np.argwhere(drawn == drawn.max()).mean(axis=0) / drawn.shape


def test_the_heat_map_finds_evidence_in_a_corner_of_a_rotated_photo(run):
    stored, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6  # Stored on its side, to be turned clockwise.
    Image.fromarray(np.rot90(red_in_the_top_right())).save(stored, "JPEG", exif=exif)
    (heat_map,) = dk.grad_cam(run.folder, stored.getvalue(), "red")
    down, across = hottest(heat_map)
    assert heat_map.draw().size == (200, 120)
    assert down < 1 / 3 and across > 2 / 3


def test_the_heat_map_of_a_cropping_model_covers_only_what_it_saw(run):
    model = dk.load_model(run.folder)
    update_spec(model, image=ImageSpec(32, 32, crop=1.0))
    photo = red_in_the_top_right()
    (heat_map,) = dk.grad_cam(model, photo, "red")
    changed = np.flatnonzero((np.asarray(heat_map.draw()) != photo).any(axis=(0, 2)))
    assert (changed[0], changed[-1]) == pytest.approx((40, 159), abs=3)
    assert hottest(heat_map)[1] == pytest.approx(0.73, abs=0.07)


def test_heat_maps_work_on_a_resnet_under_a_users_head():
    backbone = dk.create_model("resnet-8", include_top=False, pooling="max")
    model = keras.Sequential([keras.Input((32, 32, 3)), backbone, keras.layers.Dense(2, "softmax")])
    (heat_map,) = dk.grad_cam(model, red_in_the_top_right())
    assert heat_map.values.shape == (8, 8)
    assert heat_map.score == pytest.approx(
        dk.predict(model, red_in_the_top_right())[0].scores[0], abs=1e-4
    )


def test_an_msdnet_is_explained_at_its_last_exit_and_before_that_exit_shrinks_the_maps(tmp_path):
    model, photo = dk.create_model("msdnet-1-1", classes=3), red_in_the_top_right()
    (heat_map,) = dk.grad_cam(model, photo)
    last_exit = model(read_pixels(photo, heat_map.seen_as)[None])[-1]
    assert heat_map.values.shape == (8, 8)
    assert heat_map.score == pytest.approx(np.max(last_exit), abs=1e-5)
    result = replace(guesses(3, multi_label=False, images=20), labels=spec_of(model).labels)
    dk.write_report(result, tmp_path / "report.html", model)
    assert (tmp_path / "report.html").read_text().count("<img") == 2 * len(dk.mistakes(result)) > 0


@pytest.mark.slow
def test_a_trained_msdnet_finds_evidence_in_a_corner(photos):
    run = dk.fine_tune("msdnet-1-1", photos, epochs=4)
    down, across = hottest(*dk.grad_cam(run.model, red_in_the_top_right(), "red"))
    assert down < 1 / 2 < across


def test_explain_draws_every_readable_image_and_overwrites_none(run, photos, tmp_path):
    images = [photos / "test/red/0.jpg", "missing.jpg", photos / "test/blue/0.jpg"]
    result = run_cli("explain", run.folder, *images, "--out", tmp_path)
    assert result.returncode == 2
    assert [line.split()[1] for line in result.stdout.splitlines()] == ["red", "error:", "blue"]
    assert {file.name for file in tmp_path.iterdir()} == {"0-gradcam.png", "0-gradcam-2.png"}


@pytest.mark.parametrize("name", ["densenet-10-4", "densenet-bc-16-4"])
def test_feature_reuse_reads_each_source_of_each_layer(name):
    model = dk.create_model(name)
    conv = model.get_layer("block2").get_layer("block2_layer2_conv1")
    kernel = np.full(conv.kernel.shape, -3.0)
    kernel[:, :, -4:] = 0.5
    conv.kernel.assign(kernel)
    matrices = dk.feature_reuse(model)
    np.testing.assert_array_equal(matrices["block2"][:, 1], [3, 0.5, np.nan])
    head = np.abs(model.get_layer("predictions").kernel)
    assert matrices["block3"][-1, -1] == pytest.approx(head[-4:].mean())


def test_each_of_the_papers_observations_can_hold_or_fail():
    def verdicts(first, last):
        return [one.holds for one in dk.reuse_observations({"block1": first, "block2": last})]

    even = np.where(np.triu(np.ones((9, 9))), 1.0, np.nan)
    rising = even * np.linspace(0.5, 1, 9)[:, None]
    chain = even * (np.eye(9) + 0.01)
    assert verdicts(even, rising) == [True, True, True, True]
    assert verdicts(chain, even * np.linspace(1, 0.5, 9)[:, None]) == [False] * 4
    headless = dk.feature_reuse(dk.create_model("densenet-10-4", include_top=False))
    with pytest.raises(dk.InputError, match="with its classifier"):
        dk.reuse_observations(headless)


def test_a_block_of_l_layers_has_l_times_l_plus_one_over_two_connections():
    connections = dk.connectivity(dk.create_model("densenet-16-12"))["block1"]
    assert np.count_nonzero(connections) == 4 * 5 / 2
    assert connections.sum(axis=0).tolist() == [16, 28, 40, 52]


def test_gradient_sizes_leave_the_model_alone():
    model = tiny_model()
    before = model.get_weights()
    sizes = dk.gradient_sizes(model, np.stack([red_in_the_top_right(32, 32)] * 2), np.arange(2))
    assert next(iter(sizes)) == "stem_conv" and len(sizes) == 9 and min(sizes.values()) > 0
    assert all(map(np.array_equal, before, model.get_weights()))


def test_without_batch_statistics_a_plain_networks_gradients_vanish():
    keras.utils.set_random_seed(0)
    model = dk.create_model("plain-20", input_shape=(4, 4, 3))
    batch = np.random.default_rng(0).integers(0, 256, (8, 4, 4, 3)), np.arange(8)
    without, with_them = (dk.gradient_sizes(model, *batch, training=on) for on in (False, True))
    assert without["stem_conv"] < 1e-3 * with_them["stem_conv"]


def guesses(classes, multi_label, images=300):
    random = np.random.default_rng(0)
    names = (HOSTILE, *(f"class {index}" for index in range(1, classes)))
    truth = random.integers(0, classes, images)
    marks = np.eye(classes)[truth]
    scores = np.exp(3 * marks + 1.5 * random.normal(size=marks.shape))
    labels = LabelSpec(names, (0.3,) * classes if multi_label else None)
    files = [f"{HOSTILE}{index}.jpg" for index in range(images)]
    scores /= scores.sum(axis=1, keepdims=True)
    pixels = red_in_the_top_right()
    return Evaluation(
        labels, marks if multi_label else truth, scores, "test", files, 0, lambda _: pixels
    )


def test_confidence_intervals():
    eight_of_ten = Evaluation(LabelSpec(("a", "b")), np.repeat([0, 1], [8, 2]), np.eye(2)[[0] * 10])
    assert eight_of_ten.interval() == pytest.approx((0.490, 0.943), abs=1e-3)

    result = guesses(3, multi_label=True)
    samples = np.random.default_rng(1).integers(0, 300, (200, 300))
    resampled = [roc_auc_score(result.truth[rows], result.probabilities[rows]) for rows in samples]
    assert result.interval() == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=0.005)


def test_a_label_is_doubted_only_when_the_model_favours_another_answer():
    scores = np.array([[0.01, 0.33, 0.33, 0.33], [0.9, 0.1, 0, 0], [0.005, 0, 0.995, 0]])
    found = dk.mistakes(Evaluation(LabelSpec(tuple("abcd")), np.zeros(3, int), scores))
    assert [(m.row, m.suspect, m.looks_mislabelled) for m in found] == [
        (2, "c", True),
        (0, "b", False),
    ]
    tagged = Evaluation(LabelSpec(("a", "b"), (0.5, 0.5)), np.ones((1, 2)), np.array([[0.9, 0.01]]))
    (mistake,) = dk.mistakes(tagged)
    assert (mistake.suspect, mistake.missed, mistake.looks_mislabelled) == ("b", True, True)


def test_a_runs_report_says_how_to_repeat_it(run, photos):
    page = (run.folder / "report.html").read_text()
    assert (
        f"densenet-keras train {photos} --model densenet-bc-10-8 --recipe scratch --epochs 4"
        in page
    )
    assert "before its temperature" in page
    assert "Only these test images were searched" in page


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "multi_label"), [(4, False), (100, False), (10, True)])
def test_the_report_stands_alone_and_keeps_names_as_text(classes, multi_label, page, tmp_path):
    result = guesses(classes, multi_label)
    model = tiny_model(classes=result.labels.names)
    problems = [Problem(HOSTILE, "unreadable", HOSTILE)]
    dk.write_report(result, tmp_path / "report.html", model, problems=problems)
    page.set_content((tmp_path / "report.html").read_text())
    assert HOSTILE in page.locator("#classes td.name").all_inner_texts()
    assert page.locator("#matrix text", has_text="class 99").count() == 2 * (classes == 100)
    assert page.locator(".mistake img").count() == 24
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.get_by_text("ROC curves").count() == multi_label
