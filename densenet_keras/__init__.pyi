# The public names. Editors and mypy read this file, and so does lazy_loader. A stub passes a
# name on only if it imports it with `as`.

from .analyses import (
    connectivity as connectivity,
    degradation as degradation,
    error_against_cost as error_against_cost,
    feature_reuse as feature_reuse,
    gradient_sizes as gradient_sizes,
    published_errors as published_errors,
    reuse_observations as reuse_observations,
)
from .catalog import list_models as list_models
from .client import Client as Client
from .data import (
    Dataset as Dataset,
    Split as Split,
    Splits as Splits,
    load_dataset as load_dataset,
    write_digits as write_digits,
)
from .errors import DenseNetKerasError as DenseNetKerasError, InputError as InputError
from .evaluation import (
    Comparison as Comparison,
    Evaluation as Evaluation,
    compare as compare,
    evaluate as evaluate,
)
from .exporting import adaptive as adaptive, export as export
from .inference import predict as predict
from .models import (
    DenseNet as DenseNet,
    DenseNet121 as DenseNet121,
    DenseNet161 as DenseNet161,
    DenseNet169 as DenseNet169,
    DenseNet201 as DenseNet201,
    DenseNet264 as DenseNet264,
    FractalNet as FractalNet,
    MSDNet as MSDNet,
    ResNet as ResNet,
    at_exit as at_exit,
    class_names_of as class_names_of,
    create_model as create_model,
    feature_maps as feature_maps,
    from_keras_applications as from_keras_applications,
    load_model as load_model,
    multiply_adds as multiply_adds,
    name_classes as name_classes,
    to_stock_layers as to_stock_layers,
)
from .report import grad_cam as grad_cam, mistakes as mistakes, write_report as write_report
from .server import Server as Server
from .spec import Prediction as Prediction
from .training import Run as Run, fine_tune as fine_tune, get_strategy as get_strategy

__version__: str
