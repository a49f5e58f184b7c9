"""One graph for all the dense layers, where each would otherwise be traced and optimised anew."""

from collections.abc import Callable
from functools import cache
from typing import Any

import tensorflow as tf

from densenet_keras.models import kernels


def call_traced_once(function: Callable, maps: tf.Tensor, *others: Any) -> Any:
    """`function(maps, *others)`, through a graph that takes tensors of any size."""
    specs = tf.nest.map_structure(_of_any_size, (maps, *others))
    graphs = _graphs_of(function, on_cpu=kernels.suits_cpu_forms(maps))
    return graphs.get_concrete_function(*specs)(maps, *others)


@cache
def _graphs_of(function: Callable, on_cpu: bool) -> Any:
    # Left as a call, the graph is also optimised once, and its temporaries go when it returns.
    return tf.function(function, autograph=False, experimental_attributes={"_noinline": on_cpu})


def _of_any_size(x: Any) -> Any:
    return tf.TensorSpec([None] * x.shape.rank, x.dtype) if tf.is_tensor(x) else x
