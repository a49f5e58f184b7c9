"""Published weights: finding and downloading them, and telling whether a model has any."""

import json
import os
from functools import cache
from pathlib import Path

import keras
import numpy as np

from densenet_keras.catalog import Weights, weights_for
from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.progress import remark

_CLASS_NAMES = ("microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19", "config.json")
_DAY_IN_SECONDS = 86_400


def resolve(network: str, weights: str | os.PathLike[str] | None) -> Weights | None:
    """The published weights that a `weights` argument means; None for no weights or a file."""
    if weights is None or Path(weights).is_file():
        return None
    available = weights_for(network)
    for published in available:
        if weights in ("imagenet", published.name, published.name.partition(".")[2]):
            return published
    choices = ", ".join(map(repr, [*(published.name for published in available), None]))
    raise InputError(
        f"There are no weights {str(weights)!r} for {network}. "
        f"Use the path of a weights file, or one of: {choices}."
    )


def fetch(repository: str, revision: str, filename: str = "model.safetensors") -> Path:
    """A file from Hugging Face. A copy on this machine is used without asking the network."""
    keras_home = Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()
    by_hand = keras_home / "models" / repository / filename
    if by_hand.is_file():
        return by_hand

    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, filename, revision=revision), str):
        return Path(cached)
    remark(f"Downloading {filename} of {repository} from Hugging Face.")
    # Behind a slow mirror this may be set to years, which overflows the wait for a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY_IN_SECONDS)
    try:
        return Path(hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        raise DenseNetKerasError(
            f"Could not download {filename} of {repository} ({type(error).__name__}), and it is "
            f"not cached. Check the network, or download https://huggingface.co/{repository}"
            f"/resolve/{revision}/{filename} on another machine and save it as {by_hand}"
        ) from error


@cache
def imagenet_class_names() -> tuple[str, ...]:
    names = json.loads(fetch(*_CLASS_NAMES).read_bytes())["id2label"]
    full = [names[str(index)] for index in range(len(names))]
    short = [name.split(",")[0] for name in full]
    # "crane" and "maillot" each name two classes, and labels are matched by name.
    return tuple(
        name if short.count(name) == 1 else f"{name} ({index})" for index, name in enumerate(short)
    )


def is_untrained(model: keras.Model) -> bool:
    """Whether the weights are still as initialised, whatever the model's spec says.

    Every family has norms, whose scales start at one and shifts at zero. Any training moves them.
    Their moving statistics would not do: one call with `training=True` moves those.
    """
    initial = {"gamma": 1, "beta": 0}
    return all(np.all(w.numpy() == initial[w.name]) for w in model.weights if w.name in initial)
