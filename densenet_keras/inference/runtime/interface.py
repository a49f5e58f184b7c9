"""What a loaded version of an export offers, whatever its format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from densenet_keras.errors import InputError
from densenet_keras.spec import SPEC_FILE, ModelSpec

DEFAULT_SIGNATURE = "serving_default"
# Where a `tf.Example` holds its image, for the Classify call.
IMAGE_FEATURE = "image/encoded"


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
