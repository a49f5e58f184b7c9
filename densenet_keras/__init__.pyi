# The public names. Editors and mypy read this file, and so does lazy_loader.

from .analyses import (
    connectivity,
    degradation,
    error_against_cost,
    feature_reuse,
    gradient_sizes,
    published_errors,
    reuse_observations,
)
from .catalog import list_models
from .client import Client
from .data import Dataset, Split, Splits, load_dataset, write_digits
from .errors import DenseNetKerasError, InputError
from .evaluation import Comparison, Evaluation, compare, evaluate
from .exporting import adaptive, export
from .inference import predict
from .models import (
    DenseNet,
    DenseNet121,
    DenseNet161,
    DenseNet169,
    DenseNet201,
    DenseNet264,
    FractalNet,
    MSDNet,
    ResNet,
    at_exit,
    class_names_of,
    create_model,
    feature_maps,
    from_keras_applications,
    load_model,
    multiply_adds,
    name_classes,
    to_stock_layers,
)
from .report import grad_cam, mistakes, write_report
from .server import Server
from .spec import Prediction
from .training import Run, fine_tune, get_strategy

__version__: str
__all__ = [
    "Client",
    "Comparison",
    "Dataset",
    "DenseNet",
    "DenseNet121",
    "DenseNet161",
    "DenseNet169",
    "DenseNet201",
    "DenseNet264",
    "DenseNetKerasError",
    "Evaluation",
    "FractalNet",
    "InputError",
    "MSDNet",
    "Prediction",
    "ResNet",
    "Run",
    "Server",
    "Split",
    "Splits",
    "adaptive",
    "at_exit",
    "class_names_of",
    "compare",
    "connectivity",
    "create_model",
    "degradation",
    "error_against_cost",
    "evaluate",
    "export",
    "feature_maps",
    "feature_reuse",
    "fine_tune",
    "from_keras_applications",
    "get_strategy",
    "grad_cam",
    "gradient_sizes",
    "list_models",
    "load_dataset",
    "load_model",
    "mistakes",
    "multiply_adds",
    "name_classes",
    "predict",
    "published_errors",
    "reuse_observations",
    "to_stock_layers",
    "write_digits",
    "write_report",
]
