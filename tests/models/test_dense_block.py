"""Every form of the dense block against the textbook one, built from stock layers."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import densenet_keras as dk
from densenet_keras.models import kernels
from densenet_keras.models.anatomy import weighted_layers
from densenet_keras.models.dense_layers import DenseBlock
from tests.support import randomise

RANDOM = np.random.default_rng(0)
MAPS = RANDOM.normal(1, 2, (5, 7, 6, 10)).astype(np.float32)


def block_model(**options):
    keras.utils.set_random_seed(0)
    maps = keras.Input((None, None, MAPS.shape[-1]))
    block = DenseBlock(3, 4, name="block", **options)
    return randomise(keras.Model(maps, block(maps))), block


def one_step(model, call, training=True):
    """The outputs, the input's gradient, each weight's gradient and each moving statistic."""
    weights = {(la.name, w.name): w for la in weighted_layers(model) for w in la.weights}
    trainable = {key: weight.value for key, weight in weights.items() if weight.trainable}

    @tf.function(autograph=False)
    def step(maps):
        with tf.GradientTape() as tape:
            tape.watch(maps)
            outputs = call(maps, training=training)
            mix = tf.random.stateless_normal(tf.shape(outputs), (1, 2))
            loss = tf.reduce_sum(tf.cast(outputs, tf.float32) * mix)
        return outputs, *tape.gradient(loss, [maps, trainable])

    outputs, d_maps, gradients = step(tf.constant(MAPS))
    moving = {key: weight for key, weight in weights.items() if key[1].startswith("moving")}
    results = {"outputs": outputs, "d_maps": d_maps, **gradients, **moving}
    return {key: value.numpy().astype(np.float32) for key, value in results.items()}


def assert_same(ours, textbook, tolerance=1e-3):
    assert ours.keys() == textbook.keys()
    for key, expected in textbook.items():
        atol = tolerance * max(np.abs(expected).max(), 0.1)
        np.testing.assert_allclose(ours[key], expected, atol=atol, rtol=0, err_msg=str(key))


@pytest.fixture(params=["cpu forms", "plain ops"])
def either_form(request, monkeypatch):
    if request.param == "plain ops":  # What GPUs, XLA and half precision run.
        monkeypatch.setattr(kernels, "suits_cpu_forms", lambda x: False)


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize(
    ("options", "frozen"),
    [
        ({"memory_efficient": False}, ()),
        ({"memory_efficient": True}, ()),
        ({"bottleneck": False, "memory_efficient": True}, ()),
        ({"memory_efficient": True}, ("norm",)),
        ({}, ("layer2_norm1", "layer1_norm2", "layer3_conv1")),
    ],
)
def test_training_equals_the_textbook(options, frozen):
    model, block = block_model(**options)
    for layer in block.layers:
        layer.trainable = not any(part in layer.name for part in frozen)
    twin = dk.to_stock_layers(model)
    assert_same(one_step(model, model), one_step(twin, twin))


def test_inference_equals_the_textbook_and_leaves_the_statistics():
    model, _ = block_model()
    twin = dk.to_stock_layers(model)
    assert_same(one_step(model, model, training=False), one_step(twin, twin, training=False))


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize("memory_efficient", [False, True])
def test_dropout_uses_the_same_masks_backwards(memory_efficient):
    model, _ = block_model(dropout=0.3, memory_efficient=memory_efficient)
    reference, same_block = block_model(dropout=0.3)

    def textbook(maps, training):
        masks = iter(same_block._masks(training))

        def apply(layer, x):
            if isinstance(layer, keras.layers.Dropout):
                return next(masks)(x)
            if isinstance(layer, keras.layers.BatchNormalization):
                return keras.layers.BatchNormalization.call(layer, x, training=training)
            return layer(x)

        return same_block.textbook(maps, apply)

    ours = one_step(model, model)
    assert_same(ours, one_step(reference, textbook))
    assert not np.allclose(ours["outputs"], model(MAPS, training=True)), "masks must change"


def test_xla_compiles_it_to_the_same_result():
    model, _ = block_model()
    twin = dk.to_stock_layers(model)
    assert_same(one_step(model, tf.function(model, jit_compile=True)), one_step(twin, twin))


def test_a_second_derivative_equals_the_textbook():
    def penalty_gradient(model):
        maps = tf.constant(MAPS)
        with tf.GradientTape() as outer:
            outer.watch(maps)
            with tf.GradientTape() as inner:
                inner.watch(maps)
                loss = tf.reduce_sum(model(maps, training=True) ** 3)
            penalty = tf.reduce_sum(inner.gradient(loss, maps) ** 2)
        return {"d_maps": outer.gradient(penalty, maps).numpy()}

    model, _ = block_model()
    assert_same(penalty_gradient(model), penalty_gradient(dk.to_stock_layers(model)))


@pytest.mark.parametrize(("training", "graphs"), [(True, 1), (False, 0)])
def test_layers_share_one_graph_in_training_and_lie_flat_in_inference(training, graphs):
    model = dk.DenseNet((2, 3), 4, stem="cifar", input_shape=(8, 8, 3))
    call = tf.function(lambda x: model(x, training=training), autograph=False)
    nodes = call.get_concrete_function(tf.TensorSpec((2, 8, 8, 3))).graph.get_operations()
    called = {node.get_attr("f").name for node in nodes if node.type.endswith("PartitionedCall")}
    assert len(called) == graphs


def test_frozen_parts_stay_frozen_after_saving(tmp_path):
    model, block = block_model()
    block.get_layer("block_layer2_conv1").trainable = False
    model.save(tmp_path / "block.keras")
    loaded = keras.saving.load_model(tmp_path / "block.keras").get_layer("block")
    assert [layer.name for layer in loaded.layers if not layer.trainable] == ["block_layer2_conv1"]
