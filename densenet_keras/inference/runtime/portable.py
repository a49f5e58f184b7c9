"""The five signatures of a SavedModel, over files that only know pixels."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from densenet_keras.errors import InputError
from densenet_keras.inference.routing import PIXELS, Arrays, Router, Step, facts_in
from densenet_keras.inference.runtime import decoding
from densenet_keras.inference.runtime.engines import ENGINES
from densenet_keras.inference.runtime.interface import (
    DEFAULT_SIGNATURE,
    Runtime,
    Signature,
    TensorInfo,
    read_description,
)
from densenet_keras.locations import MODEL_FILES, format_of

_DECODERS = {
    "image_bytes": decoding.from_files,
    "images": decoding.from_pictures,
    "inputs": decoding.from_examples,
}


def step_files(folder: Path, format: str, exits: tuple[int, ...]) -> list[Path]:
    """A file for each early exit of a cascade, and then the one that every version has."""
    last = folder / MODEL_FILES[format]
    return [*(last.with_stem(f"exit{number}") for number in exits[:-1]), last]


class PortableRuntime(Runtime):
    """Runs an ONNX, OpenVINO or LiteRT version. Pillow decodes, so TensorFlow is not imported."""

    def __init__(self, folder: Path, precision: str = "float32") -> None:
        super().__init__(folder)
        (self.spec, exits), format = read_description(folder), format_of(folder)
        image, labels = self.spec.image, self.spec.labels
        blank = np.zeros((1, image.height, image.width, 3), np.uint8)
        try:
            steps = [ENGINES[format](file, precision) for file in step_files(folder, format, exits)]
            samples = Router(steps).at_every_exit(blank)
        except InputError:
            raise
        except Exception as error:  # Each library has its own types, with no common base.
            reason = str(error).strip().rpartition("\n")[2].rstrip(".")
            raise InputError(
                f"{folder} is not a complete {format} export ({reason}). "
                "Delete it, and export or copy it again."
            ) from error
        if any(sample["probabilities"].shape[1] != len(labels.names) for sample in samples):
            raise InputError(
                f"The model in {folder} does not have the classes that are listed beside it. "
                "Delete it, and export or copy it again."
            )
        self.router = Router(list(map(_taking_no_images_too, steps, samples, strict=True)), exits)
        self._names = np.array([name.encode() for name in labels.names], object)
        self.signatures = self._describe(self.from_pixels(blank[:0], features=True))

    def from_pixels(self, pixels: np.ndarray, features: bool = False) -> Arrays:
        """What `Router` gives for uint8 RGB images at the model's size."""
        return self.router(pixels, features)

    def _run(self, signature: Signature, inputs: Mapping[str, np.ndarray]) -> Arrays:
        [(key, given)] = inputs.items()
        pixels = _DECODERS[key](given, self.spec.image)
        outputs = self.from_pixels(pixels, "features" in signature.outputs)
        answers = self._ranked(outputs) if "scores" in signature.outputs else self._whole(outputs)
        return {name: answers[name] for name in signature.outputs}

    def _whole(self, outputs: Arrays) -> Arrays:
        """The outputs in class order, with each class's name and threshold."""
        columns = {"classes": self._names}
        if thresholds := self.spec.labels.thresholds:
            columns["thresholds"] = np.array(thresholds, np.float32)
        repeats = (len(outputs["probabilities"]), 1)
        return outputs | {name: np.tile(row, repeats) for name, row in columns.items()}

    def _ranked(self, outputs: Arrays) -> Arrays:
        labels, probabilities = self.spec.labels, outputs["probabilities"]
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, : labels.default_top]
        scores = np.take_along_axis(probabilities, best, axis=1)
        ranking = {"classes": self._names[best], "scores": scores}
        if labels.thresholds:
            ranking["selected"] = scores >= np.array(labels.thresholds, np.float32)[best]
        return ranking | facts_in(outputs)

    def _describe(self, no_rows: Arrays) -> dict[str, Signature]:
        whole, ranked = self._whole(no_rows), self._ranked(no_rows)
        features = {"features": whole.pop("features")}
        files = TensorInfo("image_bytes", np.dtype(object), (None,))
        pictures = TensorInfo("images", np.dtype(np.uint8), (None, None, None, 3))
        examples = TensorInfo("inputs", np.dtype(object), (None,))

        def signature(given: TensorInfo, outputs: Arrays) -> Signature:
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
        vars(self).pop("router", None)


def _taking_no_images_too(step: Step, sample: Arrays) -> Step:
    no_rows = {name: rows[:0] for name, rows in sample.items()}
    return lambda state: step(state) if len(state[PIXELS]) else dict(no_rows)
