"""Importing the optional libraries, with their telemetry off."""

import os
from importlib import import_module
from types import ModuleType

from densenet_keras.errors import InputError

# Both libraries report to their makers from the moment of import, unless these are set.
_NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}


def import_extra(module: str, extra: str) -> ModuleType:
    """The only way in which this package imports a module that an extra brings."""
    os.environ.update(_NO_TELEMETRY)
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"The {extra} format needs {error.name}, which is not installed. "
            f"Run: pip install 'densenet-keras[{extra}]'"
        ) from error
