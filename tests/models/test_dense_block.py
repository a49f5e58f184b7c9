"""Every form of the dense block against the textbook one, built from stock layers."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

import densenet_keras as dk
from densenet_keras.models import kernels
from densenet_keras.models.anatomy import weighted_layers
from densenet_keras.models.dense_layers import DenseBlock
from densenet_keras.models.dense_pass import DensePass
from tests.support import randomise

RANDOM = np.random.default_rng(0)
MAPS = RANDOM.normal(1, 2, (5, 7, 6, 10)).astype(np.float32)


def block_model(**options):
    keras.utils.set_random_seed(0)
    maps = keras.Input((None, None, MAPS.shape[-1]))
    block = DenseBlock(3, 4, name="block", **options)
    return randomise(keras.Model(maps, block(maps))), block


def one_step(model, call, training=True, maps=MAPS):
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

    outputs, d_maps, gradients = step(tf.constant(maps))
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
    if request.param == "plain ops":  # What GPUs, XLA and float16 run.
        monkeypatch.setattr(kernels, "suits_cpu_forms", lambda x: False)


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize(
    ("options", "frozen"),
    [
        ({"memory_efficient": False}, ()),
        pytest.param({"memory_efficient": True}, (), marks=pytest.mark.slow),
        pytest.param({"bottleneck": False, "memory_efficient": True}, (), marks=pytest.mark.slow),
        pytest.param({"memory_efficient": True}, ("norm",), marks=pytest.mark.slow),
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
@pytest.mark.parametrize(
    "memory_efficient",
    [pytest.param(False, marks=pytest.mark.exhaustive), pytest.param(True, marks=pytest.mark.slow)],
)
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


@pytest.mark.slow
def test_xla_compiles_it_to_the_same_result():
    model, _ = block_model()
    twin = dk.to_stock_layers(model)
    assert_same(one_step(model, tf.function(model, jit_compile=True)), one_step(twin, twin))


@pytest.mark.slow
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


def in_bfloat16(maps):
    return tf.cast(tf.cast(maps, tf.bfloat16), tf.float32).numpy()


@pytest.mark.slow
def test_the_ops_that_bfloat16_takes_are_exact_in_float32(monkeypatch):
    """This runs oneDNN's kernels for them on any processor, with no rounding to hide a mistake."""
    monkeypatch.setattr(kernels, "is_cpu_bfloat16", lambda x: True)
    monkeypatch.setattr(kernels, "relu_gradient", lambda g, a: g * tf.sign(a))
    monkeypatch.setattr(DensePass, "_call", lambda self, function, *given: function(*given))
    model, _ = block_model()
    twin = dk.to_stock_layers(model)
    assert_same(one_step(model, model), one_step(twin, twin))


# Rounding flips the ReLUs that are nearly zero, which costs PyTorch a tenth of a gradient too.
# With every ReLU on, only the arithmetic is left, at the worst ratio of beta to gamma.
@pytest.mark.parametrize(
    ("all_on", "tolerance"), [(True, 0.05), pytest.param(False, 0.15, marks=pytest.mark.slow)]
)
def test_bfloat16_gives_the_gradients_and_statistics_of_float32(all_on, tolerance):
    maps = in_bfloat16(np.random.default_rng(1).normal(1, 2, (8, 14, 14, MAPS.shape[-1])))
    models = block_model()[0], block_model(dtype="mixed_bfloat16")[0]
    for weight in (weight for model in models for weight in model.weights):
        if all_on and weight.name in ("gamma", "beta"):
            weight.assign(np.full(weight.shape, 0.25 if weight.name == "gamma" else 0.99))
    exact, rounded = (one_step(model, model, maps=maps) for model in models)

    def error(kind):
        keys = [key for key in exact if kind in key]
        ours, truth = (np.concatenate([r[k].ravel() for k in keys]) for r in (rounded, exact))
        return np.linalg.norm(ours - truth) / np.linalg.norm(truth)

    assert error("outputs") < 0.01
    assert max(map(error, ("moving_mean", "moving_variance"))) < 0.002
    assert max(map(error, ("d_maps", "gamma", "beta", "kernel"))) < tolerance


def test_the_variance_of_bfloat16_maps_survives_a_large_mean():
    maps = in_bfloat16(np.random.default_rng(1).normal(30, 1, (4, 20, 20, 8)))
    mean, variance = kernels.moments(tf.cast(maps, tf.bfloat16))
    np.testing.assert_allclose(mean, maps.mean((0, 1, 2), np.float64), rtol=1e-5)
    np.testing.assert_allclose(variance, maps.var((0, 1, 2), np.float64), rtol=1e-3)


@pytest.mark.parametrize("training", [True, False])
def test_bfloat16_maps_stay_bfloat16_on_ops_that_onednn_has(training, monkeypatch):
    # Without the shared graph, sizes are known, and maps can be told from weights.
    monkeypatch.setattr(DensePass, "_call", lambda self, function, *given: function(*given))
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = dk.DenseNet((1, 1), 4, include_top=False, input_shape=(32, 32, 3))
    finally:
        keras.config.set_dtype_policy("float32")

    def step(images):
        with tf.GradientTape() as tape:
            maps = model(images, training=training)
        return tape.gradient(maps, model.trainable_weights) if training else maps

    images = tf.TensorSpec((5, 32, 32, 3))
    ops = tf.function(step, autograph=False).get_concrete_function(images).graph.get_operations()
    # The rare channels that are summed directly have no known width.
    maps = [x for op in ops for x in op.outputs if x.shape.rank == 4 and x.shape[0] == 5]
    assert not [x for x in maps if x.dtype == tf.float32 and x.shape[-1] not in (3, None)]

    heavy = {op.type for op in ops if re.search("Conv|MatMul|Pool|BatchNorm", op.type)}
    assert heavy >= {"MatMul", "Conv2D", "DepthwiseConv2dNative", "FusedBatchNormV3"}
    for name in heavy:
        onednn = get_registered_kernels_for_op(f"_Mkl{'' if name == 'MatMul' else 'Native'}{name}")
        assert "DT_BFLOAT16" in str(onednn), name
