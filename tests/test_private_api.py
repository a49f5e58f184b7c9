"""Each private name that we use still does what we need. A new Keras or TensorFlow fails here."""

import re
import subprocess
import sys
from pathlib import Path

import keras
import pytest
import tensorflow as tf

from densenet_keras import private_api


@pytest.fixture(scope="module")
def nested():
    inner = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, name="deep")])
    inputs = keras.Input((2,))
    return keras.Model(inputs, keras.layers.ReLU()(inner(inputs))), inner


def test_sublayers(nested):
    assert "deep" in [layer.name for layer in private_api.sublayers(nested[0])]


def test_graph_of_sequential(nested):
    assert isinstance(private_api.graph_of_sequential(nested[1]), keras.Function)


def test_run_graph(nested):
    assert private_api.run_graph(nested[0], 1, lambda operation, x, **_: x + 1) == 3


def test_call_that_made(nested):
    call = private_api.call_that_made(nested[0].output)
    assert call.arguments.args[0] is call.input_tensors[0]
    assert private_api.call_that_made(call.input_tensors[0]).operation is nested[1]


def test_onednn_is_on():
    assert private_api.onednn_is_on() is True, "conftest.py turns it on"


@pytest.mark.parametrize("compiled", [False, True])
def test_inside_xla_and_needs_xla(compiled):
    inner = tf.function(lambda: tf.constant(private_api.inside_xla()), jit_compile=compiled)
    outer = tf.function(lambda: inner()).get_concrete_function()
    assert bool(outer()) == any(map(private_api.needs_xla, outer.graph.as_graph_def().node))
    assert bool(outer()) == compiled


def test_never_inlined():
    traced = private_api.never_inlined(lambda: tf.constant(1)).get_concrete_function()
    assert traced.function_def.attr["_noinline"].b


def test_with_variables_as_constants():
    variable = tf.Variable(2.0)
    traced = tf.function(lambda x: x * variable).get_concrete_function(tf.TensorSpec(()))
    frozen = private_api.with_variables_as_constants(traced)
    variable.assign(5.0)
    assert float(frozen(tf.constant(3.0))[0]) == 6


@pytest.mark.slow
def test_import_tensorflow_without_keras():
    code = (
        "import sys; from densenet_keras import private_api\n"
        "private_api.import_tensorflow_without_keras(); assert 'keras' not in sys.modules\n"
        "import keras; keras.optimizers.SGD()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_other_file_uses_one():
    private = re.compile(
        r"tensorflow\.python|keras\.src|__internal__|\._(keras_|inbound|flatten|functional|nodes)"
    )
    files = Path(private_api.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text())] == ["private_api.py"]
