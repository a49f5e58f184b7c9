import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.analyses.experiments import family_of


def test_error_against_cost_scores_held_out_images_even_with_the_paper_recipe(photos):
    data = dk.load_dataset(photos / "train")
    result = dk.error_against_cost(data, ["densenet-7-4"], image_size=16, recipe="paper", epochs=3)
    built = dk.create_model("densenet-7-4", classes=3, input_shape=(16, 16, 3))
    assert "validation images at 16 px" in result.title and len(data.validation) == 0
    assert result.multiply_adds.tolist() == [dk.multiply_adds(built)]
    assert 0.9 * built.count_params() < result.parameters[0] < built.count_params()
    assert result.intervals[0, 0] <= result.errors[0] <= result.intervals[0, 1]
    assert len(result.losses[0]) == 3 and result.losses[0][-1] < result.losses[0][0]
    assert f"{result.errors[0]:.1%}" in repr(result).splitlines()[-1]


@pytest.mark.slow
def test_a_deep_plain_network_trains_worse_than_its_residual_twin(tmp_path):
    digits = dk.write_digits(tmp_path, count=600)
    result = dk.degradation(digits, depths=[38], image_size=12, epochs=4, batch_size=16)
    plain, residual = result.losses
    assert result.names == ("plain-38", "resnet-38")
    assert result.parameters[0] == result.parameters[1]
    assert residual[-1] < 0.7 * plain[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"networks": ["densenet-7-4", "resnet-9"]}, "cannot have depth 9"),
        ({"networks": "resnet-8"}, "list of networks"),
        ({"out": "runs"}, "holds one network"),
    ],
)
def test_a_mistake_is_refused_before_any_training(photos, arguments, message, capsys):
    with pytest.raises(dk.InputError, match=message):
        dk.error_against_cost(photos, **arguments)
    assert "Training" not in capsys.readouterr().err


def test_multi_label_data_has_no_error_rate():
    with pytest.raises(dk.InputError, match="one label an image"):
        dk.degradation((np.zeros((2, 8, 8, 3), np.uint8), [["a", "b"], ["a"]]))


def test_published_errors_keep_to_one_data_set():
    cifar = dk.published_errors()
    row = cifar.names.index("densenet-bc-100-12")
    assert (cifar.parameters[row], cifar.errors[row]) == (769_162, pytest.approx(0.0451))
    assert cifar.intervals is None and "plain-56" not in cifar.names
    assert not set(cifar.names) & set(dk.published_errors("ImageNet").names)
    with pytest.raises(dk.InputError, match="'CIFAR-10' or 'ImageNet'"):
        dk.published_errors("SVHN")


def test_families():
    families = {
        "densenet121": "DenseNet-BC",
        "densenet-bc-40-12": "DenseNet-BC",
        "densenet-b-40-12": "DenseNet-B",
        "densenet-c-40-12": "DenseNet-C",
        "densenet-40-12": "DenseNet",
        "resnet50": "ResNet",
        "wide-resnet-28-10": "wide-resnet",
    }
    assert {name: family_of(name) for name in families} == families
