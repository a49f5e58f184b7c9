"""What a version must pass before it is published."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NoReturn

import keras
import numpy as np
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.exporting.samples import Samples
from densenet_keras.images import read_pixels
from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, SAVED_MODEL_FILE, open_runtime
from densenet_keras.models import spec_of
from densenet_keras.models.anatomy import probabilities_at_exits

# These run in this process, so only a look at the graph shows that the container would fail.
_OPS_THAT_TF_SERVING_LACKS = {"PyFunc", "PyFuncStateless", "EagerPyFunc", "DecodeJxl"}


def check_export(folder: Path, model: keras.Model, samples: Samples) -> None:
    """Run every signature in graph mode, and compare its scores with the Keras model's."""
    check_stock_ops(folder)
    spec = spec_of(model)
    pixels = np.stack([read_pixels(picture, spec.image) for picture in samples["pixels"]["images"]])
    # Most of a first run is Grappler, which uses one core.
    with closing(open_runtime(folder)) as runtime, ThreadPoolExecutor(os.cpu_count()) as threads:
        runs = threads.map(runtime.run, samples.keys(), samples.values())
        at_exits = probabilities_at_exits(model, pixels)
        answers = dict(zip(samples, runs, strict=True))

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


def require_close(scores: np.ndarray, wanted: np.ndarray, subject: str) -> None:
    if not np.isfinite(wanted).all():
        raise InputError(
            "The model's outputs are not finite numbers, so nothing was exported. "
            "Train it again with a lower learning rate."
        )
    error = np.abs(scores - wanted)
    # Among a thousand classes, almost any answer would be within 0.01.
    if not (error <= 1e-4 + 0.01 * wanted).all():
        _refuse(f"{subject} differs from the Keras model by {error.max():.3g}")


def check_stock_ops(folder: Path) -> None:
    graph = SavedModel.FromString((folder / SAVED_MODEL_FILE).read_bytes()).meta_graphs[0].graph_def
    for node in chain(graph.node, *(function.node_def for function in graph.library.function)):
        if node.op in _OPS_THAT_TF_SERVING_LACKS:
            _refuse(f"it uses {node.op}, which TF Serving cannot run")
        if "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b:
            _refuse("it needs XLA, which TF Serving leaves off")


def _refuse(reason: str) -> NoReturn:
    raise DenseNetKerasError(
        f"The export was not published, because {reason}. If the model has layers of your own, "
        "replace them with stock Keras layers; otherwise please report this as a bug."
    )
