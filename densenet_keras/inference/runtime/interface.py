"""What a loaded version of an export offers, whatever its format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from densenet_keras import processor
from densenet_keras.errors import InputError
from densenet_keras.spec import SPEC_FILE, ModelSpec

DEFAULT_SIGNATURE = "serving_default"
# Where a `tf.Example` holds its image, for the Classify call.
IMAGE_FEATURE = "image/encoded"


def require_precision(precision: str) -> None:
    if precision not in ("float32", "bfloat16"):
        raise InputError(f"The precision must be float32 or bfloat16, not {precision!r}.")
    if precision == "bfloat16" and not processor.has_bfloat16():
        raise InputError(
            "This processor has no bfloat16 instructions, so bfloat16 would be slower than "
            "float32. Leave out --precision; for speed, use an export made with --int8."
        )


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


def write_description(folder: Path, spec: ModelSpec, exits: tuple[int, ...] = ()) -> None:
    """Describe a version: its spec, and the open exits of a cascade."""
    (folder / SPEC_FILE).parent.mkdir(exist_ok=True)
    # The graph holds the summary of familiar images, and a second copy would only add size.
    stored = replace(spec, familiar="").to_dict() | {"exits": exits}
    (folder / SPEC_FILE).write_text(json.dumps(stored, indent=1))


def read_description(folder: Path) -> tuple[ModelSpec, tuple[int, ...]]:
    try:
        stored = json.loads((folder / SPEC_FILE).read_bytes())
        return ModelSpec.from_dict(stored), tuple(stored.get("exits", ()))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} has no readable {SPEC_FILE}, so its classes and input size are unknown. "
            "Make the export with `densenet-keras export`."
        ) from error


class Runtime(ABC):
    """One loaded version of an export. Several threads may call `run` at once."""

    signatures: Mapping[str, Signature]

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def spec(self) -> ModelSpec:
        """Read on first use, since the server also runs models that have none."""
        return read_description(self.folder)[0]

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
