"""The runtime of SavedModels."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.inference.runtime.interface import Runtime, Signature, TensorInfo


class SavedModelRuntime(Runtime):
    """Runs a SavedModel in a graph-mode session, as TF Serving does."""

    def __init__(self, folder: Path) -> None:
        import tensorflow as tf
        from tensorflow.python.saved_model.loader_impl import SavedModelLoader

        super().__init__(folder)
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            # The public wrapper of this loader adds nothing but a deprecation warning.
            meta_graph = SavedModelLoader(str(folder)).load(self._session, ["serve"])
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
            outputs = self._session.run(fetches, feeds)
        except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError) as error:
            raise InputError(_plain_message(error)) from None
        except tf.errors.OpError as error:
            raise DenseNetKerasError(f"{self.folder} failed: {_plain_message(error)}") from error
        return {
            key: np.asarray(outputs[key], info.dtype) for key, info in signature.outputs.items()
        }

    def close(self) -> None:
        self._session.close()


def _plain_message(error: BaseException) -> str:
    """TensorFlow's reason, without the node names and stack traces that it wraps around it."""
    while hasattr(error.__context__, "error_code"):
        error = error.__context__  # type: ignore[assignment]
    text = str(getattr(error, "message", error))
    if assertion := re.search(r"assertion failed: \[(.*)\]", text):
        return assertion[1].replace("] [", " ")
    text = re.sub(r"\{\{.*?\}\}|^\d+ root error.*\n\s*\(0\) \w+:", "", text)
    return text.strip().partition("\n")[0].rstrip(".")
