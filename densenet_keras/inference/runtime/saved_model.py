"""The runtime of SavedModels."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.client.transport import plain_reason
from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.inference.runtime.interface import Runtime, Signature, TensorInfo
from densenet_keras.private_api import import_tensorflow_without_keras
from densenet_keras.spec import SPEC_FILE


class SavedModelRuntime(Runtime):
    """Runs a SavedModel in a graph-mode session, as TF Serving does."""

    def __init__(self, folder: Path, precision: str = "float32", use_gpus: bool = True) -> None:
        tf = import_tensorflow_without_keras()
        super().__init__(folder)
        config = tf.compat.v1.ConfigProto(
            allow_soft_placement=True, device_count={} if use_gpus else {"GPU": 0}
        )
        config.gpu_options.allow_growth = True
        # What TF Serving's --mixed_precision=bfloat16 turns on.
        rewrites = config.graph_options.rewrite_options
        if precision == "bfloat16":
            rewrites.auto_mixed_precision_onednn_bfloat16 = rewrites.ON
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        self._primed: set[int] = set()
        tf.get_logger().addFilter(_is_not_about_the_loader)
        try:
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        except (OSError, ValueError, RuntimeError, tf.errors.OpError) as error:
            self.close()
            raise InputError(
                f"{folder} is not a complete SavedModel ({_plain_message(error)}). "
                "Delete it, and export or copy it again."
            ) from error

        def describe(tensors: Mapping[str, Any]) -> dict[str, TensorInfo]:
            described = {}
            for key, tensor in sorted(tensors.items()):
                shape = tf.TensorShape(tensor.tensor_shape)
                described[key] = TensorInfo(
                    tensor.name,
                    np.dtype(tf.as_dtype(tensor.dtype).as_numpy_dtype),
                    None if shape.rank is None else tuple(shape.as_list()),
                )
            return described

        self.signatures = {
            name: Signature(describe(definition.inputs), describe(definition.outputs))
            for name, definition in sorted(meta_graph.signature_def.items())
            if not name.startswith("__")
        }

    def _run(self, signature: Signature, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        import tensorflow as tf

        fetches = {key: info.name for key, info in signature.outputs.items()}
        feeds = {info.name: inputs[key] for key, info in signature.inputs.items()}
        try:
            self._prime(signature, fetches, feeds)
            outputs = self._session.run(fetches, feeds)
        except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError) as error:
            raise InputError(_plain_message(error)) from None
        except tf.errors.OpError as error:
            raise DenseNetKerasError(f"{self.folder} failed: {_plain_message(error)}") from error
        return {
            key: np.asarray(outputs[key], info.dtype) for key, info in signature.outputs.items()
        }

    def _prime(self, signature: Signature, fetches: dict[str, str], feeds: dict[str, Any]) -> None:
        """Let the first batch that a signature runs be a single image.

        oneDNN keeps each kernel in the layout that suited its first batch. A batch that wants
        another pays for converting the kernels in every call, which only a large one can afford.
        """
        if id(signature) in self._primed:
            return
        if (self.folder / SPEC_FILE).is_file() and len(next(iter(feeds.values()))) > 1:
            self._session.run(fetches, {name: rows[:1] for name, rows in feeds.items()})
        self._primed.add(id(signature))

    def close(self) -> None:
        self._session.close()


def _is_not_about_the_loader(record: logging.LogRecord) -> bool:
    """TensorFlow advises its eager loader, which does not run a model as TF Serving does."""
    return "Use `tf.saved_model.load` instead" not in record.getMessage()


def _plain_message(error: BaseException) -> str:
    """TensorFlow's reason, without the node names and stack traces that it wraps around it."""
    while hasattr(error.__context__, "error_code"):
        error = error.__context__  # type: ignore[assignment]
    return plain_reason(str(getattr(error, "message", error))).rstrip(".")
