import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import densenet_keras as dk
from densenet_keras.data.scratch import Scratch
from densenet_keras.locations import locate
from densenet_keras.models import Classifier, open_classifier
from densenet_keras.runs import dataset_for
from densenet_keras.runs.options import Options
from densenet_keras.training.starting_model import starting_model
from tests.support import COLOURS, pretrained_model, tiny_model, write_shapes

SHORT = {"epochs": 2, "batch_size": 16}


def fresh(name="densenet-bc-10-8", classes=tuple(COLOURS), **options):
    keras.utils.set_random_seed(0)
    return dk.create_model(name, classes=classes, **options)


def changed_layers(model, before):
    changed = {
        w.path for w, old in zip(model.weights, before, strict=True) if not np.array_equal(w, old)
    }
    return {layer.name for layer in model.layers if changed & {w.path for w in layer.weights}}


@pytest.fixture(scope="module")
def scratch_run(photos, tmp_path_factory):
    return dk.fine_tune(fresh(), photos, out=tmp_path_factory.mktemp("runs") / "run", epochs=3)


def test_random_weights_are_trained_whole_and_work_after_a_short_run(scratch_run, photos):
    recipe = scratch_run.settings["recipe"]
    assert recipe["name"] == "scratch"
    assert "flip" not in recipe["augment"]
    assert (scratch_run.evaluation.split, scratch_run.evaluation.accuracy) == ("test", 1)
    assert dk.evaluate(scratch_run.folder, photos).accuracy == 1


def test_the_run_folder_holds_the_record(scratch_run):
    names = {file.name for file in scratch_run.folder.iterdir()}
    assert names == {
        "model.keras",
        "settings.json",
        "split.json",
        "history.json",
        "metrics.json",
        "report.html",
    }
    history = json.loads((scratch_run.folder / "history.json").read_text())
    assert scratch_run.best_epoch == min(history, key=lambda epoch: epoch["val_loss"])["epoch"]


def test_nothing_is_overwritten(scratch_run, photos, tmp_path):
    for resume in (False, True):
        with pytest.raises(dk.InputError, match="finished run"):
            dk.fine_tune(fresh(), photos, out=scratch_run.folder, resume=resume)
    (tmp_path / "settings.json").write_text("{}")
    with pytest.raises(dk.InputError, match="holds other files"):
        dk.fine_tune(fresh(), photos, out=tmp_path)


def test_an_earlier_run_is_trained_further_on_other_classes_and_sizes(
    scratch_run, photos, tmp_path
):
    write_shapes(tmp_path / "new", per_class=24, seed=5)
    shutil.copytree(tmp_path / "new/red", tmp_path / "data/warm")
    shutil.copytree(tmp_path / "new/blue", tmp_path / "data/cold")
    run = dk.fine_tune(
        scratch_run.folder, tmp_path / "data", out=tmp_path / "run", image_size=40, epochs=1
    )
    spec = open_classifier(tmp_path / "run").spec
    assert (spec.labels.names, spec.image.height) == (("cold", "warm"), 40)
    assert (run.settings["recipe"]["name"], run.evaluation.accuracy) == ("fast", 1)
    assert f"train {tmp_path / 'data'} --model {scratch_run.folder}" in run.settings["command"]
    assert "--image-size 40x40" in (run.folder / "report.html").read_text()

    again = dk.evaluate(tmp_path / "run", tmp_path / "data")
    assert (again.split, again.files) == ("validation", run.evaluation.files)
    np.testing.assert_allclose(again.probabilities, run.evaluation.probabilities, atol=0.01)


class LastWeights(keras.callbacks.Callback):
    def on_train_end(self, logs):
        self.weights = self.model.get_weights()


@pytest.mark.parametrize("room", [True, False])
def test_fast_trains_only_the_last_two_blocks_with_or_without_a_cache(
    room, photos, monkeypatch, capsys
):
    if not room:
        monkeypatch.setattr(Scratch, "with_room_for", lambda size, folder: None)
    model, last = pretrained_model(), LastWeights()
    before = model.get_weights()
    run = dk.fine_tune(model, photos, callbacks=[last], **SHORT)
    assert run.settings["recipe"]["name"] == "fast"
    assert ("no room on disk to cache" in capsys.readouterr().err) != room
    model.set_weights(last.weights)
    assert changed_layers(model, before) == {"block2", "transition2", "block3", "predictions"}
    assert len(model.trainable_weights) == len(fresh().trainable_weights), "left as it came"


@pytest.mark.parametrize("precision", ["float32", pytest.param("bfloat16", marks=pytest.mark.slow)])
def test_light_trains_the_last_block_from_a_cache_though_the_head_reads_others(precision, photos):
    classifier = Classifier.of(pretrained_model()).with_head_on_last_stages()
    model, last = classifier.network, LastWeights()
    pixels = np.random.default_rng(0).uniform(0, 255, (2, 32, 32, 3)).astype(np.float32)
    first, rest = classifier.cut_at(classifier.stages[-2])
    np.testing.assert_allclose(rest(first(pixels)), classifier.body(pixels), atol=1e-5)

    before = model.get_weights()
    run = dk.fine_tune(
        model, photos, recipe="light", precision=precision, callbacks=[last], **SHORT
    )
    assert dk.evaluate(model, photos).accuracy == run.evaluation.accuracy > 0.9
    model.set_weights(last.weights)
    assert changed_layers(model, before) == {"block3", "predictions"}


@pytest.mark.parametrize(
    ("name", "sizes", "given", "expected"),
    [
        ("resnet18", (64, 64), None, (128, 128)),
        ("resnet18", (24, 96), None, (64, 256)),
        ("resnet18", (65, 65), None, (224, 224)),
        ("resnet18", (32, 32), (224, 224), (224, 224)),
        ("densenet-bc-10-8", (32, 32), None, (32, 32)),
        pytest.param("dinov2-small", (32, 32), None, (224, 224), marks=pytest.mark.slow),
    ],
)
def test_thumbnails_are_enlarged_only_as_far_as_helps(name, sizes, given, expected, capsys):
    images = np.random.default_rng(0).integers(0, 255, (4, *sizes, 3), np.uint8)
    data = dk.load_dataset((images, list("abab")))
    image = starting_model(locate(name), data, Options(image_size=given), None).spec.image
    assert (image.height, image.width) == expected
    assert ("images are tiny" in capsys.readouterr().err) == (expected[0] in (64, 128))


def test_head_trains_the_classifier_alone(photos):
    model = pretrained_model()
    before = model.get_weights()
    assert dk.fine_tune(model, photos, recipe="head").evaluation.accuracy > 0.8
    assert changed_layers(model, before) == {"predictions"}


def spoiling_from(first_epoch):
    class Spoil(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs):
            self.spoils = epoch + 1 >= first_epoch

        def on_train_batch_end(self, batch, logs):
            norm = self.model.get_layer("block3").norms[-1]
            norm.gamma.assign(norm.gamma * (not self.spoils))

    return [Spoil()]


def test_the_best_epoch_is_kept_and_patience_stops_the_run(photos):
    options = {"recipe": "scratch", "epochs": 9, "patience": 2, "callbacks": spoiling_from(3)}
    run = dk.fine_tune(fresh(), photos, **options)
    assert (run.best_epoch, run.history[-1]["epoch"]) == (2, 4)
    assert run.evaluation.accuracy > 0.8


def test_epochs_that_do_harm_are_not_kept(photos):
    run = dk.fine_tune(pretrained_model(), photos, epochs=1, callbacks=spoiling_from(1))
    assert (run.best_epoch, run.history[-1]["phase"]) == (0, "final head")
    assert run.evaluation.accuracy > 0.8


def test_the_layers_that_the_user_froze_stay_frozen(photos):
    model = fresh("resnet-8")
    model.get_layer("stem_conv").trainable = False
    before = model.get_weights()
    dk.fine_tune(model, photos, epochs=1)
    changed = changed_layers(model, before)
    assert "stem_conv" not in changed and "block1_unit0_conv1" in changed


def test_a_users_sequential_with_no_bias(photos):
    backbone = tiny_model(include_top=False, pooling="avg")
    head = keras.layers.Dense(3, "softmax", use_bias=False)
    model = keras.Sequential([keras.Input((32, 32, 3)), backbone, head])
    assert dk.fine_tune(model, photos, recipe="fast", epochs=1).evaluation.accuracy > 0.9


def test_norms_called_with_training_false_keep_their_statistics(photos):
    backbone = tiny_model(include_top=False, pooling="avg")
    variance = backbone.get_layer("block1").norms[0].moving_variance
    before, images = variance.numpy(), keras.Input((32, 32, 3))
    model = keras.Model(images, keras.layers.Dense(3, "softmax")(backbone(images, training=False)))
    dk.fine_tune(model, photos, epochs=1)
    np.testing.assert_array_equal(variance, before)


def test_multi_label_data_gets_sigmoids_and_thresholds(tmp_path):
    random = np.random.default_rng(0)
    marks = random.random((280, 3)) < (0.5, 0.3, 0.15)
    images = (random.integers(0, 60, (280, 32, 32, 3)) + 180 * marks[:, None, None]).astype(
        np.uint8
    )
    data = dk.load_dataset((images, marks.astype(int)), class_names=["r", "g", "b"])
    model = fresh(classes=3)
    assert dk.fine_tune(model, data, epochs=3).evaluation.mean_auroc > 0.95
    thresholds = open_classifier(model).spec.labels.thresholds
    assert thresholds[0] != 0.5 == thresholds[2], "the rare label has too few images to fit one"
    assert np.mean((np.array(model(images)) >= thresholds) == marks) > 0.9

    dk.export(model, tmp_path)
    served, local = (dk.predict(source, images[:8]) for source in (tmp_path, model))
    assert [p.selected for p in served] == [p.selected for p in local]


@pytest.mark.exhaustive
def test_both_scene_tables_train_to_the_same_result(shared_data):
    columns, lists = (
        dk.fine_tune(
            "densenet121", shared_data / f"scenes/{name}.csv", recipe="head", image_size=64
        )
        for name in ("columns", "lists")
    )
    assert columns.evaluation.to_dict() == lists.evaluation.to_dict()
    assert columns.evaluation.mean_auroc > 0.85


def test_with_balance_a_rare_class_is_not_ignored():
    random = np.random.default_rng(0)

    def noisy(counts):
        labels = np.repeat(np.arange(3), counts)
        tints = 100 + 40 * np.eye(3)[labels] + random.normal(0, 10, (len(labels), 3))
        pixels = tints[:, None, None] + random.normal(0, 20, (len(labels), 32, 32, 3))
        return pixels.clip(0, 255).astype(np.uint8), labels

    data = dk.load_dataset({"train": noisy([200, 20, 3]), "test": noisy([30, 30, 30])})
    run = dk.fine_tune(fresh(classes=3), data, epochs=3, balance=True)
    assert min(row["recall"] for row in run.evaluation.per_class.values()) > 0.6


def test_the_paper_recipe_uses_every_image_and_keeps_the_last_epoch(photos):
    run = dk.fine_tune(fresh(), photos, recipe="paper", augment="none", epochs=4, batch_size=64)
    assert [epoch["learning_rate"] for epoch in run.history] == pytest.approx(
        [0.1, 0.1, 0.01, 0.001]
    )
    assert (run.best_epoch, run.settings["recipe"]["dropout"]) == (4, 0.2)
    assert "val_loss" not in run.history[-1]


def test_the_paper_recipe_for_imagenet_sized_input(photos):
    model = dk.DenseNet((1, 1), 4, input_shape=(72, 72, 3), classes=3)
    data = dk.load_dataset({"train": photos / "train", "validation": photos / "test"})
    run = dk.fine_tune(model, data, recipe="paper", epochs=2, learning_rate=3.0)
    assert run.best_epoch == 2
    assert "inception-crop" in run.settings["recipe"]["augment"]
    assert open_classifier(model).spec.image.crop == 0.875
    np.testing.assert_allclose(
        run.evaluation.probabilities, dk.evaluate(model, photos).probabilities, atol=1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_mixed_precision_learns_and_leaves_a_float32_model(precision, photos):
    model = fresh()
    run = dk.fine_tune(model, photos, precision=precision, memory_efficient=True, epochs=3)
    assert run.evaluation.accuracy > 0.9
    assert {layer.compute_dtype for layer in model.layers} == {"float32"}


def test_a_nan_loss_stops_the_run_and_keeps_a_good_checkpoint(photos, tmp_path):
    class Explode(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            self.model.optimizer.learning_rate = 1e30

    with pytest.raises(dk.DenseNetKerasError, match=r"NaN.*--learning-rate"):
        dk.fine_tune(fresh(), photos, out=tmp_path, callbacks=[Explode()], **SHORT)
    counters, *arrays = np.load(tmp_path / "checkpoint.npz").values()
    assert len(json.loads(counters.item())["history"]) == 1
    assert all(np.isfinite(array).all() for array in arrays)


def test_running_out_of_memory_names_the_options_that_help(photos):
    class Greedy(keras.callbacks.Callback):
        def on_train_begin(self, logs):
            tf.fill((2**24, 2**24), 1.0)

    with pytest.raises(dk.DenseNetKerasError, match=r"--batch-size.*--memory-efficient"):
        dk.fine_tune(fresh(), photos, callbacks=[Greedy()])


def test_tensorboard_gets_each_epoch(photos, tmp_path):
    dk.fine_tune(fresh(), photos, out=tmp_path, tensorboard=True, **SHORT)
    (log,) = (tmp_path / "tensorboard").iterdir()
    events = [tf.compat.v1.Event.FromString(r.numpy()) for r in tf.data.TFRecordDataset(log)]
    assert [e.step for e in events for value in e.summary.value if value.tag == "val_loss"] == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "quick"}, "Choose from head, light, fast"),
        ({"epochs": 0}, "--epochs must be above 0"),
        ({"learning_rate": float("nan")}, "--learning-rate must be above 0"),
        ({"augment": "flip,blur"}, "no augmentation 'blur'"),
        ({"image_size": 64}, r"input_shape=\(64, 64, 3\)"),
        ({"image_size": "64x"}, "HEIGHTxWIDTH"),
        ({"folds": 1}, "--folds must be from 2"),
        ({"resume": True}, "need a run folder"),
    ],
)
def test_bad_options_are_named(options, message, photos):
    with pytest.raises(dk.InputError, match=message):
        dk.fine_tune(fresh(), photos, **options)


@pytest.mark.parametrize("classes", [10, ["cat", "dog", "fox"]])
def test_a_head_for_other_classes_is_refused(classes, photos):
    with pytest.raises(dk.InputError, match=r"classes=data\.class_names"):
        dk.fine_tune(fresh(classes=classes), photos)


def test_a_run_remembers_how_its_table_was_read(photos, tmp_path):
    class Interrupt(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            raise KeyboardInterrupt

    files = sorted(photos.glob("train/*/*"))
    rows = [
        f"{file},{file.parent.name},{index % 2},p{index // 3}" for index, file in enumerate(files)
    ]
    (table := tmp_path / "table.csv").write_text("\n".join(["file,colour,side,who", *rows]))
    data = dk.load_dataset(table, label_column="colour", group_column="who")
    with pytest.raises(KeyboardInterrupt):
        dk.fine_tune("densenet-7-4", data, out=tmp_path / "run", epochs=1, callbacks=[Interrupt()])
    run = dk.fine_tune(None, table, out=tmp_path / "run", resume=True)
    trained, validated = (set(split.groups) for split in (run.splits.train, run.splits.validation))
    assert len(trained | validated) == 24 and not trained & validated
    assert dataset_for(locate(run.folder), None).class_names == list(COLOURS)
    assert dk.evaluate(run.folder, table).files == run.evaluation.files
