"""Fine-tune a DenseNet on your own images and serve it.

Names are imported on first use, so that the CLI and the REST client start without TensorFlow.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_PUBLIC_NAMES = {
    "client": ["Client"],
    "data": ["load_dataset", "write_digits"],
    "errors": ["DenseNetKerasError", "InputError"],
    "evaluation": ["evaluate"],
    "experiments": ["degradation", "error_against_cost", "published_errors"],
    "analyses": ["connectivity", "feature_reuse", "gradient_sizes", "reuse_observations"],
    "report": ["grad_cam", "mistakes", "write_report"],
    "exporting": ["adaptive", "export"],
    "inference": ["predict"],
    "models": [
        "DenseNet",
        "DenseNet121",
        "DenseNet161",
        "DenseNet169",
        "DenseNet201",
        "DenseNet264",
        "FractalNet",
        "MSDNet",
        "ResNet",
        "at_exit",
        "class_names_of",
        "create_model",
        "feature_maps",
        "from_keras_applications",
        "load_model",
        "multiply_adds",
        "name_classes",
        "to_stock_layers",
    ],
    "catalog": ["list_models"],
    "server": ["Server"],
    "training": ["fine_tune", "get_strategy"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC_NAMES.items() for name in names}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
