"""Finding exports on disk and running them, behind one small interface.

TensorFlow is imported only when a SavedModel is opened, so a wrong path is reported at once.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.spec import ModelSpec

SAVED_MODEL_FILE = "saved_model.pb"
SPEC_FILE = "assets.extra/densenet_keras.json"
DEFAULT_SIGNATURE = "serving_default"


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. Strings have dtype `object` and hold bytes; None is any size."""

    name: str
    dtype: np.dtype
    shape: tuple[int | None, ...] | None

    def accepts(self, shape: tuple[int, ...]) -> bool:
        return self.shape is None or (
            len(shape) == len(self.shape)
            and all(wanted in (None, size) for wanted, size in zip(self.shape, shape, strict=True))
        )


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, TensorInfo]
    outputs: Mapping[str, TensorInfo]


class Runtime(ABC):
    """One loaded version of an export. Several threads may call `run` at once."""

    signatures: Mapping[str, Signature]

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def spec(self) -> ModelSpec:
        """Read on first use, since the server also runs models that have none."""
        try:
            return ModelSpec.from_dict(json.loads((self.folder / SPEC_FILE).read_bytes()))
        except (OSError, json.JSONDecodeError, KeyError) as error:
            raise InputError(
                f"{self.folder} has no readable {SPEC_FILE}, so its classes and input size are "
                "unknown. Make the export with `densenet-keras export`."
            ) from error

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Run a signature. Input that it refuses raises InputError."""
        if signature not in self.signatures:
            raise InputError(
                f"{self.folder} has no signature {signature!r}. "
                f"Choose from {', '.join(self.signatures)}."
            )
        expected = self.signatures[signature].inputs
        if inputs.keys() != expected.keys():
            raise InputError(f"{signature} takes {sorted(expected)}, not {sorted(inputs)}.")
        for key, info in expected.items():
            if not info.accepts(inputs[key].shape):
                raise InputError(f"{key} must have shape {info.shape}, not {inputs[key].shape}.")
            if inputs[key].dtype != info.dtype:
                raise InputError(f"{key} must have dtype {info.dtype}, not {inputs[key].dtype}.")
        return self._run(self.signatures[signature], inputs)

    @abstractmethod
    def _run(self, signature: Signature, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Run on inputs whose keys, shapes and dtypes have been checked."""

    @abstractmethod
    def close(self) -> None:
        """Free the model's memory."""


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


def version_number(path: Path) -> int | None:
    """The version that TF Serving reads from a folder's name."""
    return int(path.name) if re.fullmatch("[0-9]+", path.name) else None


def is_version(path: str | PathLike[str]) -> bool:
    """Whether `path` itself holds a model."""
    return (Path(path) / SAVED_MODEL_FILE).is_file()


def list_versions(base: str | PathLike[str]) -> dict[int, Path]:
    """The versions of an export, oldest first. A version folder lists only itself."""
    base = Path(base)
    try:
        if is_version(base):
            own = version_number(base.resolve())
            return {1 if own is None else own: base}
        numbered = [(n, path) for path in base.iterdir() if (n := version_number(path)) is not None]
        return {number: path for number, path in sorted(numbered) if is_version(path)}
    except OSError:
        return {}


def is_export(path: str | PathLike[str]) -> bool:
    """Whether `path` is a model base path, or one version folder."""
    return bool(list_versions(path))


def require_versions(path: str | PathLike[str]) -> dict[int, Path]:
    """Like `list_versions`, but having none is the user's mistake."""
    if versions := list_versions(path):
        return versions
    problem = "holds no export" if Path(path).exists() else "does not exist"
    raise InputError(
        f"{path} {problem}. Make an export with `densenet-keras export MODEL --out DIR`, "
        "and give that DIR."
    )


def open_runtime(path: str | PathLike[str]) -> Runtime:
    """Load a version folder, or the newest version under a base path."""
    versions = require_versions(path)
    return SavedModelRuntime(versions[max(versions)])
