"""Users' own PyTorch checkpoints, as people really save them."""

import re
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import densenet_keras as dk
from densenet_keras.catalog import weights_for
from densenet_keras.models import open_classifier
from densenet_keras.models.named import from_checkpoint
from densenet_keras.models.pretrained import fetch, is_untrained
from tests.models.samples import waves

# torchvision's DenseNet(4, (1, 2, 1, 1), 8, num_classes=3) with random weights, and its logits.
TINY = Path(__file__).parent / "tiny_densenet.safetensors"
IMAGE, LOGITS = waves(64, 64), np.array([[-0.16485, 0.12165, -0.19885]])


@pytest.fixture
def saved(tmp_path):
    def save(rename=str, **replaced):
        tensors = {rename(key): tensor for key, tensor in load_file(TINY).items()} | replaced
        save_file(tensors, tmp_path / "a.safetensors")
        return tmp_path / "a.safetensors"

    return save


def as_in_chexnet(key):
    key = re.sub(r"(denselayer\d+\.(?:norm|conv))(\d)", r"\1.\2", key)
    return "module.densenet121." + key.replace("classifier", "classifier.0")


def in_a_wrapper(key):
    return key.replace("features", "backbone.features").replace("classifier", "head.1")


@pytest.mark.parametrize("rename", [str, as_in_chexnet, in_a_wrapper])
def test_logits_match_torchvision_however_the_keys_are_wrapped(saved, rename):
    model = from_checkpoint(saved(rename), input_shape=(64, 64, 3), classifier_activation=None)
    np.testing.assert_allclose(model(IMAGE), LOGITS, atol=2e-5)


def test_the_activation_is_guessed_aloud_and_names_describe_the_head(saved, capsys):
    model = from_checkpoint(saved(as_in_chexnet), input_shape=(64, 64, 3), classes=list("abc"))
    assert "Assuming a sigmoid" in capsys.readouterr().err
    labels = open_classifier(model).spec.labels
    assert (labels.names, labels.multi_label) == (("a", "b", "c"), True)
    np.testing.assert_allclose(model(IMAGE), 1 / (1 + np.exp(-LOGITS)), atol=2e-5)


def test_other_classes_get_a_new_head_on_the_same_body(capsys):
    model = dk.DenseNet((1, 2, 1, 1), 4, weights=TINY, classes=5, input_shape=(64, 64, 3))
    assert "has 3 outputs, so the head is new" in capsys.readouterr().err
    head = load_file(TINY)
    features = open_classifier(model).body(IMAGE).numpy()
    logits = features @ head["classifier.weight"].T + head["classifier.bias"]
    np.testing.assert_allclose(logits, LOGITS, atol=2e-5)


def test_a_head_of_several_layers_is_left_out_and_none_is_made_up(saved, capsys):
    model = from_checkpoint(saved(**{"classifier.2.weight": np.ones((2, 3), np.float32)}))
    assert "only its body is read" in capsys.readouterr().err
    assert model.layers[-1].name == "avg_pool"


def test_a_grey_stem_in_bfloat16_takes_grey_or_colour(saved):
    stem = load_file(TINY)["features.conv0.weight"].sum(1, keepdims=True)
    path = saved(**{"features.conv0.weight": stem.astype(ml_dtypes.bfloat16)})
    options = {"include_top": False, "mean": 120, "std": 60}
    grey, image = from_checkpoint(path, **options), IMAGE[..., :1]
    assert grey.input_shape[-1] == 1
    for source, tolerance in ((path, 1e-5), (TINY, 0.01)):
        colour = from_checkpoint(source, input_shape=(64, 64, 3), **options)
        np.testing.assert_allclose(colour(np.tile(image, 3)), grey(image), atol=tolerance)


def test_a_resnet_is_recognised_from_its_file(capsys):
    (published,) = weights_for("resnet18")
    model = from_checkpoint(fetch(published.repository, published.revision))
    assert (model.name, dk.class_names_of(model)[0]) == ("resnet18", "tench")
    assert "for ImageNet's" in capsys.readouterr().err


def test_files_that_cannot_be_used_are_refused_with_the_cause(saved, tmp_path, monkeypatch):
    with pytest.raises(dk.InputError, match=r"missing, left over.*block2_layer2"):
        dk.DenseNet((1, 1, 1, 1), 4, weights=TINY)
    with pytest.raises(dk.InputError, match="holds no DenseNet or ResNet"):
        from_checkpoint(saved(lambda key: key.replace("features", "stages")))
    (cut := tmp_path / "cut.safetensors").write_bytes(TINY.read_bytes()[:9000])
    with pytest.raises(dk.InputError, match="is damaged"):
        from_checkpoint(cut)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(dk.InputError, match=r"needs PyTorch.*save_file"):
        from_checkpoint(cut.rename(tmp_path / "model.pth.tar"))


def test_a_pickle_is_read_by_the_safe_loader_only(tmp_path):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    weights = {as_in_chexnet(key): torch.tensor(value) for key, value in load_file(TINY).items()}
    torch.save({"epoch": 3, "state_dict": weights}, path := tmp_path / "model.pth.tar")
    model = from_checkpoint(path, input_shape=(64, 64, 3), classifier_activation=None)
    np.testing.assert_allclose(model(IMAGE), LOGITS, atol=2e-5)
    torch.save({"state_dict": weights, "module": torch.nn.ReLU()}, path)
    with pytest.raises(dk.InputError, match="safe loader"):
        from_checkpoint(path)


def test_loaded_weights_are_told_from_random_ones(tmp_path):
    options = {"classes": 3, "input_shape": (64, 64, 3)}
    from_checkpoint(TINY, **options).save_weights(tmp_path / "a.weights.h5")
    model = dk.DenseNet((1, 2, 1, 1), 4, **options)
    model.get_layer("stem_norm")(np.ones((2, 4, 4, 8), np.float32), training=True)
    assert is_untrained(model)
    model.load_weights(tmp_path / "a.weights.h5")
    assert not is_untrained(model)
    assert not is_untrained(
        dk.DenseNet((1, 2, 1, 1), 4, weights=tmp_path / "a.weights.h5", **options)
    )
