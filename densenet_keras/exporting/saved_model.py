"""Writes the SavedModel of one version, and checks it."""

from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from densenet_keras.exporting.checks import check_every_exit, refuse, require_close
from densenet_keras.exporting.samples import sample_inputs, sample_pixels, write_warm_up
from densenet_keras.exporting.signatures import build_signatures
from densenet_keras.inference.graphs import Graphs
from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, SavedModelRuntime
from densenet_keras.inference.runtime.interface import write_description
from densenet_keras.locations import SAVED_MODEL_FILE
from densenet_keras.models import Classifier
from densenet_keras.prefetching import prefetched
from densenet_keras.private_api import needs_xla

# These run in this process, so only a look at the graph shows that the container would fail.
_OPS_THAT_TF_SERVING_LACKS = {"PyFunc", "PyFuncStateless", "EagerPyFunc", "DecodeJxl"}


def write_saved_model(
    folder: Path, classifier: Classifier, thresholds: Sequence[float] | None
) -> None:
    spec, graphs = classifier.spec, Graphs.of(classifier, thresholds).self_contained()
    write_description(folder, spec, graphs.exits)
    signatures = build_signatures(graphs.router(keras.ops), spec)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(tf.Module(), str(folder), signatures, options)
    write_warm_up(folder, sample_inputs(spec.image))
    check_stock_ops(folder)
    check_signatures(folder, classifier)
    if graphs.exits:  # The sample pictures may all leave at one.
        check_every_exit(graphs.router(), classifier)


def check_signatures(folder: Path, classifier: Classifier) -> None:
    """Run every signature in graph mode, and compare its scores with the Keras model's."""
    spec = classifier.spec
    samples, pixels = sample_inputs(spec.image), sample_pixels(spec.image)

    def run(names: list[str]) -> dict[str, dict[str, np.ndarray]]:
        with closing(SavedModelRuntime(folder, use_gpus=False)) as runtime:
            return {name: runtime.run(name, samples[name]) for name in names}

    # Most of a first run is Grappler, which a session runs on one core, a signature at a time.
    first, second = prefetched(run, [list(samples)[::2], list(samples)[1::2]])
    answers = first | second

    at_exits = classifier.probabilities_at_exits(pixels)
    index_of = {name.encode(): index for index, name in enumerate(spec.labels.names)}
    exits = answers[DEFAULT_SIGNATURE].get("exit", len(at_exits))
    expected = at_exits[exits - 1, np.arange(len(pixels))]
    for signature, outputs in answers.items():
        if "classes" not in outputs:
            continue
        scores = outputs["scores" if "scores" in outputs else "probabilities"]
        columns = np.array([[index_of[name] for name in row] for row in outputs["classes"]])
        wanted = np.take_along_axis(expected, columns, axis=1)
        require_close(scores, wanted, f"its {signature} signature")


def check_stock_ops(folder: Path) -> None:
    graph = SavedModel.FromString((folder / SAVED_MODEL_FILE).read_bytes()).meta_graphs[0].graph_def
    for node in chain(graph.node, *(function.node_def for function in graph.library.function)):
        if node.op in _OPS_THAT_TF_SERVING_LACKS:
            refuse(f"it uses {node.op}, which TF Serving cannot run")
        if needs_xla(node):
            refuse("it needs XLA, which TF Serving leaves off")
