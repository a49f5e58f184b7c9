"""Every private name of Keras and TensorFlow that we use. None has a public equivalent.

tests/test_private_api.py has a test for each, and requirements.txt bounds both libraries' versions.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def sublayers(layer: Any) -> list[Any]:
    """Every layer inside a Keras layer or model, at any depth."""
    return layer._flatten_layers(include_self=False)


def graph_of_sequential(model: Any) -> Any:
    """The functional model behind a built Sequential one, or None."""
    return model._functional


def run_graph(graph: Any, inputs: Any, call: Callable[..., Any]) -> Any:
    """Walk a `keras.Function`, with `call(operation, *arguments)` standing in for each step."""
    return graph._run_through_graph(inputs, call_fn=call)


def call_that_made(tensor: Any) -> Any:
    """The node behind a Keras tensor, with its `operation`, `arguments` and `input_tensors`."""
    operation, index, _ = tensor._keras_history
    return operation._inbound_nodes[index]


def import_tensorflow_without_keras() -> Any:
    """TensorFlow imports Keras only to register its optimisers, which takes two seconds."""
    if "keras" in sys.modules or "tensorflow" in sys.modules:
        return import_module("tensorflow")
    # None makes the import fail, which TensorFlow allows for.
    sys.modules["keras.src.optimizers"] = None  # type: ignore[assignment]
    try:
        return import_module("tensorflow")
    finally:
        del sys.modules["keras.src.optimizers"]


def onednn_is_on() -> bool:
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    return IsMklEnabled()


def inside_xla() -> bool:
    """Whether the function that is being traced will be compiled by XLA."""
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None


def never_inlined(function: Callable) -> Any:
    """A `tf.function` that stays a call, so that Grappler optimises it once."""
    import tensorflow as tf

    return tf.function(function, autograph=False, experimental_attributes={"_noinline": True})


def needs_xla(node: Any) -> bool:
    """Whether a `NodeDef` calls a function that only XLA may run."""
    return "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b


def with_variables_as_constants(function: Any) -> Any:
    """A concrete function with its variables frozen. It takes and returns flat lists."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(function)
