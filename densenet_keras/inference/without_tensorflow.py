"""Running a saved DenseNet or ResNet in NumPy, straight from its `.keras` file.

Importing TensorFlow and rebuilding the model take as long as 150 photos do here. Only the layers
that those two families are built from are known, with the settings that their builders use.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from threadpoolctl import threadpool_limits

from densenet_keras.inference import numpy_layers as ops
from densenet_keras.inference.familiarity import Familiarity
from densenet_keras.inference.numpy_layers import Layer
from densenet_keras.prefetching import prefetched
from densenet_keras.spec import ModelSpec
from densenet_keras.task import Task

type Config = dict[str, Any]

# A layer with another value for one of these is left to Keras.
_USUAL_SETTINGS = {
    "axis": -1,
    "center": True,
    "data_format": "channels_last",
    "dilation_rate": [1, 1],
    "keepdims": False,
    "lora_rank": None,
    "max_value": None,
    "negative_slope": 0,
    "quantization_config": None,
    "scale": True,
    "threshold": 0,
}


class _Unsupported(Exception):
    pass


@dataclass(frozen=True)
class NumpyClassifier:
    spec: ModelSpec
    # In running order: each layer's name, its function, and the names of its inputs.
    body: list[tuple[str, Layer, list[str]]]
    features_name: str
    head: list[np.ndarray]
    familiarity: Familiarity | None

    @classmethod
    def read(cls, file: Path) -> NumpyClassifier | None:
        """None for any other model, and for a damaged file, whose fault Keras can name."""
        import h5py

        try:
            with ZipFile(file) as archive:
                model = json.loads(archive.read("config.json"))
                with h5py.File(BytesIO(archive.read("model.weights.h5"))) as weights:
                    return cls._of(model, weights["layers"])
        except _Unsupported, BadZipFile, LookupError, OSError, TypeError, ValueError:
            return None

    @classmethod
    def _of(cls, model: Config, weights: Any) -> NumpyClassifier:
        _require(model["class_name"] == "Functional")
        images, *entries, head = model["config"]["layers"]
        _require(model["config"]["output_layers"][0] == head["name"])
        _require(entries[0]["class_name"] == "Preprocessing" and head["class_name"] == "Dense")
        spec = ModelSpec.from_dict(entries[0]["config"]["spec"])
        _require(images["config"]["batch_shape"][1:] == [spec.image.height, spec.image.width, 3])

        body, counts = [], Counter[str]()
        for entry in (*entries, head):
            kind, config = entry["class_name"], entry["config"]
            _require(entry["module"].startswith(("keras.layers", "densenet_keras.")))
            _require(all(config.get(key, usual) == usual for key, usual in _USUAL_SETTINGS.items()))
            # Keras files a layer's weights under its class and its place among that class.
            group = _numbered(re.sub("(?<=[a-z])(?=[A-Z])", "_", kind).lower(), counts[kind])
            counts[kind] += 1
            if entry is not head:
                layer = _LAYERS[kind](config, weights.get(group))
                body.append((entry["name"], layer, _inputs_of(entry)))

        kernel, bias = _arrays(weights[group])
        _require(config["activation"] == Task.of(spec.labels).activation)
        _require(len(bias) == len(spec.labels.names) > 1)
        familiarity = Familiarity.of(spec.familiar, head["name"], len(kernel))
        return cls(spec, body, _inputs_of(head)[0], [kernel, bias], familiarity)

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """As a folded graph answers uint8 RGB images at the model's size."""
        # All cores share a lone image. In a batch each takes its own.
        with threadpool_limits(1 if len(pixels) > 1 else None, user_api="blas"):
            features = np.stack(list(prefetched(self._features, pixels, ahead=len(pixels))))
        probabilities = Task.of(self.spec.labels).activate(features @ self.head[0] + self.head[1])
        outputs = {"probabilities": probabilities, "features": features}
        if self.familiarity:
            outputs["unfamiliar"] = self.familiarity.is_unfamiliar(features, pixels)
        return outputs

    def _features(self, image: np.ndarray) -> np.ndarray:
        results = {self.body[0][2][0]: image.astype(np.float32)}
        for name, layer, inputs in self.body:
            results[name] = layer(*(results[one] for one in inputs))
        return results[self.features_name]


def _require(condition: bool) -> None:
    if not condition:
        raise _Unsupported


def _numbered(name: str, number: int) -> str:
    return f"{name}_{number}" if number else name


def _inputs_of(entry: Config) -> list[str]:
    [call] = entry["inbound_nodes"]
    [given] = call["args"]
    return [x["config"]["keras_history"][0] for x in (given if type(given) is list else [given])]


def _arrays(group: Any) -> list[np.ndarray]:
    return [np.asarray(group[f"vars/{index}"], np.float32) for index in range(len(group["vars"]))]


def _preprocessing(config: Config, _: Any) -> Layer:
    mean, std = (np.array(config[key], np.float32) for key in ("mean", "std"))
    return lambda x: (x - mean) / std


def _convolution(config: Config, group: Any) -> Layer:
    [kernel], is_padded = _arrays(group), config["padding"] == "same"
    _require((config["activation"], config["groups"]) == ("linear", 1))
    _require(not is_padded or config["strides"] == [1, 1])
    return (
        ops.padded_convolution(kernel) if is_padded else ops.convolution(kernel, config["strides"])
    )


def _norm(config: Config, group: Any) -> ops.Norm:
    gamma, beta, mean, variance = _arrays(group)
    scale = gamma / np.sqrt(variance + np.float32(config["epsilon"]))
    return ops.Norm(scale, beta - mean * scale)


def _max_pool(config: Config, _: Any) -> Layer:
    _require(config["padding"] == "valid")
    return lambda x: ops.windows(x, config["pool_size"], config["strides"]).max(axis=(2, 3))


def _dense_block(config: Config, group: Any) -> Layer:
    count = config["length"] * (2 if config["bottleneck"] else 1)
    *norms, last = (
        _norm(config, group["layers"][_numbered("batch_norm", n)]) for n in range(count + 1)
    )
    kernels = [_arrays(group["convs"][_numbered("convolution", n)])[0] for n in range(count)]
    if not config["bottleneck"]:
        return ops.dense_block(list(zip(norms, kernels, strict=True)), last)
    bottlenecks = map(ops.bottleneck, norms[::2], kernels[::2], norms[1::2], strict=True)
    return ops.dense_block(list(zip(bottlenecks, kernels[1::2], strict=True)), last)


def _transition(_: Config, group: Any) -> Layer:
    convolve = ops.convolution(*_arrays(group["conv"]))
    return lambda x: convolve(ops.windows(x, (2, 2), (2, 2)).mean(axis=(2, 3)))


# By class: from a layer's config and its group of weights to its function.
_LAYERS: dict[str, Callable[[Config, Any], Layer]] = {
    "Add": lambda *_: lambda *maps: reduce(np.add, maps),
    "BatchNorm": _norm,
    "Concatenate": lambda *_: lambda *maps: np.concatenate(maps, axis=-1),
    "Convolution": _convolution,
    "DenseBlock": _dense_block,
    "Dropout": lambda *_: lambda x: x,
    "GlobalAveragePooling2D": lambda *_: lambda x: x.mean(axis=(0, 1)),
    "Identity": lambda *_: lambda x: x,
    "MaxPooling2D": _max_pool,
    "Preprocessing": _preprocessing,
    "ReLU": lambda *_: ops.relu,
    "Transition": _transition,
    "ZeroPadding2D": lambda config, _: lambda x: ops.padded(x, config["padding"]),
}
