"""timm's published weights: finding, downloading and loading them, without PyTorch."""

import json
import os
import re
from functools import cache
from pathlib import Path

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from densenet_keras.catalog.published import weights_for
from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.models.anatomy import weighted_layers
from densenet_keras.progress import remark

_TIMM_WEIGHT_NAMES = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}
# timm's module names, rewritten to our layer names. A DenseNet block owns the norm that follows it.
_LAYER_NAMES = [
    (r"features\.conv0|conv1", "stem_conv"),
    (r"features\.norm0|bn1", "stem_norm"),
    (r"features\.denseblock(\d)\.denselayer(\d+)\.(\w+)", r"block\1_layer\2_\3"),
    (r"features\.transition(\d)\.norm", r"block\1_norm"),
    (r"features\.norm5", "block4_norm"),
    (r"features\.transition(\d)\.conv", r"transition\1_conv"),
    (r"layer(\d)\.(\d+)\.conv(\d)", r"block\1_unit\2_conv\3"),
    (r"layer(\d)\.(\d+)\.bn(\d)", r"block\1_unit\2_norm\3"),
    (r"layer(\d)\.(\d+)\.downsample\.0", r"block\1_unit\2_shortcut_conv"),
    (r"layer(\d)\.(\d+)\.downsample\.1", r"block\1_unit\2_shortcut_norm"),
    (r"classifier|fc", "predictions"),
]


def resolve(network: str, weights: str | os.PathLike[str] | None) -> str | None:
    """The published name that a `weights` argument means; None for no weights or a file."""
    if weights is None or Path(weights).is_file():
        return None
    available = weights_for(network)
    for name in available:
        if weights in ("imagenet", name, name.partition(".")[2]):
            return name
    choices = ", ".join(map(repr, [*available, None]))
    raise InputError(
        f"There are no weights {str(weights)!r} for {network}. "
        f"Use the path of a weights file, or one of: {choices}."
    )


def fetch(repository: str, filename: str) -> Path:
    """A file from Hugging Face. A copy on this machine is used without asking the network."""
    keras_home = Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()
    by_hand = keras_home / "models" / repository / filename
    if by_hand.is_file():
        return by_hand

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    remark(f"Downloading {filename} of {repository} from Hugging Face.")
    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        raise DenseNetKerasError(
            f"Could not download {filename} of {repository} ({type(error).__name__}), and it is "
            f"not cached. Check the network, or download https://huggingface.co/{repository}"
            f"/resolve/main/{filename} on another machine and save it as {by_hand}"
        ) from error


@cache
def imagenet_class_names() -> tuple[str, ...]:
    names = json.loads(fetch("microsoft/resnet-50", "config.json").read_bytes())["id2label"]
    full = [names[str(index)] for index in range(len(names))]
    short = [name.split(",")[0] for name in full]
    # "crane" and "maillot" each name two classes, and labels are matched by name.
    return tuple(
        name if short.count(name) == 1 else f"{name} ({index})" for index, name in enumerate(short)
    )


def load_into(model: keras.Model, published: str, with_head: bool) -> None:
    """Set every weight of the model from the published file, and use every weight in the file."""
    path = fetch(f"timm/{published}", "model.safetensors")
    try:
        stored = _by_our_names(load_file(path))
    except SafetensorError as error:
        raise DenseNetKerasError(f"{path} is damaged ({error}). Delete it and retry.") from error
    ours = {
        (layer.name, _TIMM_WEIGHT_NAMES[weight.name]): weight
        for layer in weighted_layers(model)
        for weight in layer.weights
    }
    keys = {key for key in [*ours, *stored] if with_head or key[0] != "predictions"}
    values = {key: _convert(stored[key], ours[key]) for key in keys & stored.keys() & ours.keys()}
    if unmatched := sorted(k for k in keys if k not in values or values[k].shape != ours[k].shape):
        raise InputError(
            f"The weights {published} do not fit this network: {len(unmatched)} are missing, left "
            f"over or of another shape, such as {'/'.join(unmatched[0])}. "
            "Keep the standard architecture, or pass weights=None."
        )
    for key, value in values.items():
        ours[key].assign(value)


def _by_our_names(tensors: dict[str, np.ndarray]) -> dict[tuple[str, str], np.ndarray]:
    renamed = {}
    for key, tensor in tensors.items():
        module, _, weight = key.rpartition(".")
        if weight != "num_batches_tracked":
            names = (
                m.expand(ours) for timm, ours in _LAYER_NAMES if (m := re.fullmatch(timm, module))
            )
            renamed[next(names, module), weight] = tensor
    return renamed


def _convert(tensor: np.ndarray, weight: keras.Variable) -> np.ndarray:
    if tensor.ndim < 4:
        return tensor.T
    if weight.shape[2] == 1:  # Grey is three equal channels.
        tensor = tensor.sum(axis=1, keepdims=True)
    return tensor.transpose(2, 3, 1, 0)
