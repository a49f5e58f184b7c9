import keras
import numpy as np
import pytest

import densenet_keras as dk
from tests.report.samples import red_in_the_top_right, with_head_on_every_block
from tests.support import tiny_model


def test_feature_reuse_finds_the_last_block_in_a_head_that_reads_several():
    model = with_head_on_every_block(tiny_model())
    last_source = np.abs(model.layers[-1].kernel)[-8:]
    assert dk.feature_reuse(model)["block3"][-1, -1] == pytest.approx(last_source.mean())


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
    assert all(map(np.array_equal, before, model.get_weights(), strict=True))


def test_without_batch_statistics_a_plain_networks_gradients_vanish():
    keras.utils.set_random_seed(0)
    model = dk.create_model("plain-20", input_shape=(4, 4, 3))
    batch = np.random.default_rng(0).integers(0, 256, (8, 4, 4, 3)), np.arange(8)
    without, with_them = (dk.gradient_sizes(model, *batch, training=on) for on in (False, True))
    assert without["stem_conv"] < 1e-3 * with_them["stem_conv"]
