"""The five signatures of a SavedModel, over a file that only knows pixels."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from densenet_keras.errors import InputError
from densenet_keras.inference.runtime import decoding
from densenet_keras.inference.runtime.engines import ENGINES, Outputs
from densenet_keras.inference.runtime.interface import (
    DEFAULT_SIGNATURE,
    Runtime,
    Signature,
    TensorInfo,
)
from densenet_keras.locations import MODEL_FILES, format_of

_DECODERS = {
    "image_bytes": decoding.from_files,
    "images": decoding.from_pictures,
    "inputs": decoding.from_examples,
}


class PortableRuntime(Runtime):
    """Runs an ONNX, OpenVINO or LiteRT version. Pillow decodes, so TensorFlow is not imported."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        image, labels, format = self.spec.image, self.spec.labels, format_of(folder)
        try:
            self._engine = ENGINES[format](folder / MODEL_FILES[format])
            blank = self._engine(np.zeros((1, image.height, image.width, 3), np.uint8))
        except InputError:
            raise
        except Exception as error:  # Each library has its own types, with no common base.
            reason = str(error).strip().rpartition("\n")[2].rstrip(".")
            raise InputError(
                f"{folder} is not a complete {format} export ({reason}). "
                "Delete it, and export or copy it again."
            ) from error
        if blank["probabilities"].shape[1] != len(labels.names):
            raise InputError(
                f"The model in {folder} does not have the classes that are listed beside it. "
                "Delete it, and export or copy it again."
            )
        self._no_rows = {name: rows[:0] for name, rows in blank.items()}
        self._names = np.array([name.encode() for name in labels.names], object)
        self.signatures = self._describe()

    def from_pixels(self, pixels: np.ndarray) -> Outputs:
        """The `probabilities` and `features` of uint8 RGB images at the model's size."""
        return self._engine(pixels) if len(pixels) else dict(self._no_rows)

    def _run(self, signature: Signature, inputs: Mapping[str, np.ndarray]) -> Outputs:
        [(key, given)] = inputs.items()
        outputs = self.from_pixels(_DECODERS[key](given, self.spec.image))
        answers = self._ranked(outputs) if "scores" in signature.outputs else self._whole(outputs)
        return {name: answers[name] for name in signature.outputs}

    def _whole(self, outputs: Outputs) -> Outputs:
        """The outputs in class order, with each class's name and threshold."""
        columns = {"classes": self._names}
        if thresholds := self.spec.labels.thresholds:
            columns["thresholds"] = np.array(thresholds, np.float32)
        repeats = (len(outputs["probabilities"]), 1)
        return outputs | {name: np.tile(row, repeats) for name, row in columns.items()}

    def _ranked(self, outputs: Outputs) -> Outputs:
        labels, probabilities = self.spec.labels, outputs["probabilities"]
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, : labels.default_top]
        scores = np.take_along_axis(probabilities, best, axis=1)
        ranking = {"classes": self._names[best], "scores": scores}
        if labels.thresholds:
            ranking["selected"] = scores >= np.array(labels.thresholds, np.float32)[best]
        return ranking

    def _describe(self) -> dict[str, Signature]:
        whole, ranked = self._whole(self._no_rows), self._ranked(self._no_rows)
        features = {"features": whole.pop("features")}
        files = TensorInfo("image_bytes", np.dtype(object), (None,))
        pictures = TensorInfo("images", np.dtype(np.uint8), (None, None, None, 3))
        examples = TensorInfo("inputs", np.dtype(object), (None,))

        def signature(given: TensorInfo, outputs: Outputs) -> Signature:
            described = {
                name: TensorInfo(name, rows.dtype, (None, *rows.shape[1:]))
                for name, rows in sorted(outputs.items())
            }
            return Signature({given.name: given}, described)

        return {
            # The Classify call refuses a third output.
            "classify": signature(examples, {key: ranked[key] for key in ("classes", "scores")}),
            "features": signature(files, features),
            "pixels": signature(pictures, ranked),
            "probabilities": signature(files, whole),
            DEFAULT_SIGNATURE: signature(files, ranked),
        }

    def close(self) -> None:
        vars(self).pop("_engine", None)
