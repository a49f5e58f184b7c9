"""`evaluate` and `compare`, on real files."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import densenet_keras as dk
from densenet_keras.cli import app
from densenet_keras.evaluation.scoring import count_unusable
from densenet_keras.images import read_pixels
from densenet_keras.inference.local import LocalPredictor
from densenet_keras.spec import ImageSpec, LabelSpec, ModelSpec
from densenet_keras.task import Task
from tests.support import COLOURS, tiny_model, write_shapes


def colour_model(channels=None, learned=None, thresholds=None, **flags):
    """A predictor that needs no TensorFlow: each class is the brightness of one channel."""
    channels = channels or {"blue": 2, "green": 1, "red": 0}
    labels = LabelSpec(tuple(channels), thresholds)
    spec = ModelSpec(ImageSpec(16, 16), labels, seen=learned.seen.encode() if learned else "")

    def network(batch, _embeddings):
        logits = (np.mean(batch, axis=(1, 2))[:, list(channels.values())] - 125) / 10
        probabilities = Task.of(labels).activate(logits)
        return {"probabilities": probabilities} | {
            name: flag(probabilities) for name, flag in flags.items()
        }

    return LocalPredictor(spec, lambda source: read_pixels(source, spec.image), network)


def write_table(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_labels_are_matched_by_name(photos, tmp_path):
    shutil.copytree(photos / "test/red", tmp_path / "red")
    (tmp_path / "red/broken.jpg").write_bytes(b"not an image")
    result = dk.evaluate(colour_model(), tmp_path)
    assert (result.split, result.images, result.left_out) == ("all", 6, 1)
    assert (result.truth.tolist(), result.accuracy) == ([2] * 6, 1)
    assert "this score is too high" in result.headline()

    (tmp_path / "red").rename(tmp_path / "pink")
    with pytest.raises(dk.InputError, match=r"does not know.*pink"):
        dk.evaluate(colour_model(), tmp_path)


def test_everything_that_was_not_learned_is_scored(photos, tmp_path):
    splits = dk.load_dataset(photos / "train").prepare()
    model = colour_model(learned=splits)
    own = dk.evaluate(model, photos / "train")
    assert (own.split, own.files) == ("validation", splits.validation.names)
    assert own["leans_high"]

    write_shapes(tmp_path, per_class=10, seed=5)
    for name, split in (("learned", splits.train), ("validated", splits.validation)):
        shutil.copy(split.source(0), tmp_path / split.examples[0].labels[0] / f"{name}.jpg")
    result = dk.evaluate(model, tmp_path)
    assert (result.images, result.already_learned, result["leans_high"]) == (31, 1, False)
    assert "Images left out: 1 already learned." in str(result)


def test_left_out_is_the_same_for_a_run_and_for_evaluate(photos, tmp_path):
    shutil.copytree(photos, tmp_path / "data")
    for name in ("train/red/a.jpg", "train/red/b.jpg", "test/red/c.jpg"):
        (tmp_path / "data" / name).write_text(name)
    for source, expected in (("data", 1), ("data/train", 2)):
        data = dk.load_dataset(tmp_path / source)
        splits = data.prepare()
        assert count_unusable(data, splits.problems) == expected
        assert dk.evaluate(colour_model(learned=splits), data).left_out == expected


def test_a_table_of_every_image_and_scores_by_column(photos, tmp_path):
    model = colour_model(
        {"=blue": 2, "red": 0}, unsure=lambda p: p[:, 0] > 0.5, unfamiliar=lambda p: p[:, 0] > 2
    )
    rows = [[photos / f"test/red/{n}.jpg", "red", "north"] for n in range(4)]
    rows += [[photos / "test/blue/0.jpg", "=blue", ""], [photos / "test/blue/1.jpg", "red", ""]]
    table = write_table(tmp_path / "labels.csv", [["file", "label", "site"], *rows])
    result = dk.evaluate(model, table, by="site", csv=tmp_path / "out/scores.csv")
    groups = result["by"]["groups"]
    assert {name: (g["images"], g["accuracy"]) for name, g in groups.items()} == {
        "north": (4, 1),
        "(empty)": (2, 0.5),
    }
    assert (result["unfamiliar"], result["unsure"]) == (0, 2)
    written = read_table(tmp_path / "out/scores.csv")
    assert [row["file"] for row in written] == result.files
    assert [(row["truth"], row["predicted"], row["unsure"]) for row in written[3:]] == [
        ("red", "red", "false"),
        ("'=blue", "'=blue", "true"),
        ("red", "'=blue", "true"),
    ]
    scores = np.float32([[row["score_=blue"], row["score_red"]] for row in written])
    assert np.array_equal(scores, result.probabilities)

    before = table.read_bytes()
    with pytest.raises(dk.InputError, match="already exists"):
        dk.evaluate(model, table, csv=table)
    assert table.read_bytes() == before
    with pytest.raises(dk.InputError, match=r'no column "town".*"site"'):
        dk.evaluate(model, table, by="town")


def test_unnamed_outputs_are_not_matched_to_numbered_folders_by_guess(photos, tmp_path):
    shutil.copytree(photos / "test/red", tmp_path / "2")
    model = colour_model({str(number): 0 for number in range(11)})
    spec = replace(model.spec, labels=replace(model.labels, named=False))
    with pytest.raises(dk.InputError, match="name_classes"):
        dk.evaluate(replace(model, spec=spec), tmp_path)


def test_compare_copes_with_other_classes_in_another_order(photos):
    old, new = colour_model({"red": 0, "green": 1}), colour_model({"blue": 2, "red": 0})
    result = dk.compare(old, new, photos)
    figures = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (figures["images"], figures["lost_classes"], figures["new_classes"]) == (
        18,
        ["green"],
        ["blue"],
    )
    assert [figures[key] for key in ("old", "new", "difference")] == [2 / 3, 2 / 3, 0]
    assert result.to_pandas()["difference"].to_dict() == {"red": 0, "green": -1, "blue": 1}
    assert [(row["truth"], row["old"]) for row in result.worse] == [("green", "green")] * 6
    assert "cannot tell" in result.headline()
    assert "has lost &quot;green&quot;" in result._repr_html_()

    gain = dk.compare(old, colour_model(), photos)
    assert 0 < gain["interval"][0] < gain.difference < gain["interval"][1]
    assert (gain.better, gain.worse) == (6, [])
    assert gain.headline().endswith("The new model is better.")


def test_compare_leaves_out_what_either_model_learned(photos, tmp_path):
    write_shapes(tmp_path, per_class=4, seed=5)
    sources = [photos / "train", photos / "test"]
    old, new = (colour_model(learned=dk.load_dataset(s).prepare(hold_out=False)) for s in sources)
    result = dk.compare(old, new, tmp_path, *sources)
    assert (result.images, result["already_learned"]) == (12, 90)


def test_compare_several_labels_with_some_ignored(photos, tmp_path):
    rows = [
        [photos / f"test/{colour}/{n}.jpg", *(int(colour == name) for name in COLOURS)]
        for colour in COLOURS
        for n in range(6)
    ]
    rows[0][3] = -1
    table = write_table(tmp_path / "labels.csv", [["file", *COLOURS], *rows])
    old = colour_model({"red": 0, "green": 1}, thresholds=(0.6, 0.6))
    new = colour_model(thresholds=(0.6,) * 3)
    result = dk.compare(old, new, table, uncertain="ignore")
    assert result.per_class["blue"] == {"images": 6, "old": 0.5, "new": 1, "difference": 0.5}
    assert (result["score"], result.difference) == ("mean_auroc", pytest.approx(1 / 6))
    dk.evaluate(new, table, uncertain="ignore", csv=tmp_path / "scores.csv")
    assert [row["ignored"] for row in read_table(tmp_path / "scores.csv")[:2]] == ["red", ""]
    with pytest.raises(dk.InputError, match="cannot be compared"):
        dk.compare(colour_model(), new, table, uncertain="ignore")


def command(*words):
    return CliRunner().invoke(app, ["--verbose", *map(str, words)], catch_exceptions=False)


@pytest.mark.slow
def test_evaluate_repeats_a_runs_scores_and_replaces_no_other_file(photos, tmp_path):
    rows = [
        [photos / f"train/{colour}/{n}.jpg", list(COLOURS)[n % 3], colour]
        for colour in COLOURS
        for n in range(12)
    ]
    table = write_table(tmp_path / "labels.csv", [["file", "label", "colour"], *rows])
    run, report = tmp_path / "run", tmp_path / "new/report.html"
    data = dk.load_dataset(table, label_column="colour")
    dk.fine_tune(tiny_model(), data, recipe="head", out=run)
    stored = json.loads((run / "metrics.json").read_text())

    for precious in (table, run / "model.keras"):
        before = precious.read_bytes()
        with pytest.raises(dk.InputError, match=precious.name):
            command("evaluate", run, table, "--report", precious)
        assert precious.read_bytes() == before
    scored = json.loads(command("evaluate", run, table, "--json", "--report", report).stdout)
    # Forgetting the run's label column would change the classes' counts or the accuracy.
    for key in ("split", "images", "accuracy", "per_class", "left_out", "leans_high"):
        assert scored[key] == stored[key]
    assert "leans high" in report.read_text()


@pytest.mark.slow
def test_a_live_server_is_compared_with_the_run_that_it_serves(photos):
    stored = Path(__file__).parents[1] / "stored/format-1"
    with dk.Server(stored / "export", rest_port=0, grpc_port=0) as server:
        printed = command("compare", server.rest_url, stored / "run", photos, "--json").stdout
    result = json.loads(printed)
    assert (result["images"], result["difference"], result["worse"]) == (18, 0, [])
    assert result["old"] > 0.9
