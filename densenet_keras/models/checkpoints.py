"""Reading PyTorch's checkpoints, and setting a Keras model's weights from them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from densenet_keras.errors import InputError
from densenet_keras.models.anatomy import weighted_layers
from densenet_keras.progress import remark

# Patterns for the start of a checkpoint's keys, each with our name for that layer, or None for
# a tensor that we have no use for. Each builder has its own.
type LayerNames = Mapping[str, str | None]

HEAD = "predictions"
_TORCH_WEIGHT_NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}
# A key that only one family has, and the modules that make up its body.
_LAYOUTS = {
    "densenet": ("features.conv0.weight", r"features\."),
    "resnet": ("layer1.0.conv1.weight", r"(conv1|bn1|layer\d+)\."),
    "dinov2": ("embeddings.cls_token", r"(embeddings|encoder|layernorm)\."),
}


@dataclass(frozen=True)
class Checkpoint:
    """One network's tensors, without the prefixes that wrappers gave their names."""

    path: Path
    family: str
    body: dict[str, np.ndarray]
    # The classifier's "weight" and "bias"; empty unless it is one linear layer.
    head: dict[str, np.ndarray]
    head_name: str

    @property
    def classes(self) -> int:
        return len(self.head.get("weight", ()))

    @property
    def channels(self) -> int:
        """Of the images: no other kernel has as few inputs as the first."""
        return min(tensor.shape[1] for tensor in self.body.values() if tensor.ndim == 4)

    def count(self, pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern, key)) for key in self.body)

    def load_into(self, model: keras.Model, names: LayerNames, with_head: bool) -> None:
        """Set every weight of the model's body, and use every tensor of the checkpoint's."""
        stored = {new: t for key, t in self.body.items() if (new := _renamed(key, names))}
        ours = {
            f"{layer.name}.{_TORCH_WEIGHT_NAMES.get(weight.name, weight.name)}": weight
            for layer in weighted_layers(model)
            for weight in layer.weights
            if with_head or layer.name != HEAD
        }
        if with_head:
            head = {"bias": np.zeros(self.classes)} | self.head
            stored |= {f"{HEAD}.{role}": tensor for role, tensor in head.items()}
        values = {key: _in_keras_order(stored[key], ours[key]) for key in stored.keys() & ours}
        fitting = {key for key, value in values.items() if value.shape == ours[key].shape}
        if unmatched := sorted({*ours, *stored} - fitting):
            raise InputError(
                f"The weights in {self.path} do not fit {model.name}: {len(unmatched)} are "
                f"missing, left over or of another shape, such as {unmatched[0]}. Build the "
                "network that they were trained in, or pass weights=None."
            )
        for key, value in values.items():
            ours[key].assign(value)


def read_checkpoint(path: Path) -> Checkpoint:
    tensors = (_read_safetensors if path.suffix.lower() == ".safetensors" else _read_pickle)(path)
    found = [
        (key.removesuffix(telltale), family)
        for key in tensors
        for family, (telltale, _) in _LAYOUTS.items()
        if key == telltale or key.endswith(f".{telltale}")
    ]
    if not found:
        raise InputError(
            f"{path} holds no DenseNet or ResNet in torchvision's or timm's layout, whose keys "
            f"end like {_LAYOUTS['densenet'][0]} or {_LAYOUTS['resnet'][0]}. "
            f"Its first is {next(iter(tensors), 'absent')}."
        )
    prefix, family = found[0]
    if len(found) > 1:
        remark(f"{path} holds {len(found)} networks. Reading the first, {prefix}*.")
        tensors = {key: tensor for key, tensor in tensors.items() if key.startswith(prefix)}

    in_body = re.compile(re.escape(prefix) + _LAYOUTS[family][1]).match
    body = {
        # Before version 0.2, torchvision wrote norm.1 for norm1.
        re.sub(r"\.(norm|conv)\.([12])\.", r".\1\2.", key.removeprefix(prefix)): tensor
        for key, tensor in tensors.items()
        if in_body(key) and not key.endswith("num_batches_tracked")
    }
    others = [key for key in tensors if key.endswith(".weight") and not in_body(key)]
    if len(others) != 1 or tensors[others[0]].ndim != 2:
        if others:
            remark(f"The head in {path} is not one linear layer, so only its body is read.")
        return Checkpoint(path, family, body, {}, "")
    name = others[0].removesuffix(".weight")
    head = {
        role: tensors[key] for role in ("weight", "bias") if (key := f"{name}.{role}") in tensors
    }
    return Checkpoint(path, family, body, head, name)


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(
            f"{path} is damaged ({error}). Delete it, and download or save it again."
        ) from error


def _read_pickle(path: Path) -> dict[str, np.ndarray]:
    remedy = "save its state_dict with safetensors.torch.save_file, and give that file."
    try:
        import torch
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs PyTorch. Run `pip install torch`, or on a machine that has "
            f"it, {remedy}"
        ) from error

    def tensors_in(stored: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
        if isinstance(stored, torch.Tensor):
            yield name.removeprefix("."), stored.detach().float().numpy()
        elif isinstance(stored, Mapping):
            for key, value in stored.items():
                yield from tensors_in(value, f"{name}.{key}")

    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise InputError(
            f"PyTorch's safe loader cannot read {path} ({type(error).__name__}). It is damaged, or "
            f"holds Python objects, whose code would run. If you trust it, load it and {remedy}"
        ) from error
    return dict(tensors_in(stored, ""))


def _renamed(key: str, names: LayerNames) -> str | None:
    for pattern, ours in names.items():
        if match := re.match(rf"(?:{pattern})(?=\.|$)", key):
            return ours and match.expand(ours) + key[match.end() :]
    return key


def _in_keras_order(tensor: np.ndarray, weight: keras.Variable) -> np.ndarray:
    tensor = tensor.astype(np.float32, copy=False)
    if tensor.ndim == weight.ndim == 4:
        channels = tensor.shape[1], weight.shape[2]
        if channels == (3, 1):  # Grey is three equal channels.
            tensor = tensor.sum(axis=1, keepdims=True)
        elif channels == (1, 3):
            tensor = tensor.repeat(3, axis=1) / 3
        return tensor.transpose(2, 3, 1, 0)
    tensor = tensor.T if tensor.ndim == 2 else tensor
    # Keras's attention gives the heads an axis of their own.
    splits = tensor.ndim != weight.ndim and tensor.size == np.prod(weight.shape)
    return tensor.reshape(weight.shape) if splits else tensor
