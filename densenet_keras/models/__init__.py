"""The networks, as functional Keras models. Importing this registers our layers with Keras."""

from densenet_keras.models.anatomy import feature_maps
from densenet_keras.models.classifier import (
    Classifier,
    ModelSource,
    at_exit,
    class_names_of,
    name_classes,
    open_classifier,
)
from densenet_keras.models.costs import multiply_adds
from densenet_keras.models.densenet import DenseNet
from densenet_keras.models.fractalnet import FractalNet
from densenet_keras.models.keras_applications import from_keras_applications
from densenet_keras.models.loading import load_model
from densenet_keras.models.msdnet import MSDNet
from densenet_keras.models.named import (
    DenseNet121,
    DenseNet161,
    DenseNet169,
    DenseNet201,
    DenseNet264,
    create_model,
)
from densenet_keras.models.rebuilding import to_stock_layers
from densenet_keras.models.resnet import ResNet

__all__ = [
    "Classifier",
    "DenseNet",
    "DenseNet121",
    "DenseNet161",
    "DenseNet169",
    "DenseNet201",
    "DenseNet264",
    "FractalNet",
    "MSDNet",
    "ModelSource",
    "ResNet",
    "at_exit",
    "class_names_of",
    "create_model",
    "feature_maps",
    "from_keras_applications",
    "load_model",
    "multiply_adds",
    "name_classes",
    "open_classifier",
    "to_stock_layers",
]
