"""Any model, local or remote, behind one small interface. Imports TensorFlow only when needed."""

from densenet_keras.inference.predictors import (
    Predictor,
    PredictorSource,
    open_predictor,
    predict,
    stream_predictions,
)

__all__ = [
    "Predictor",
    "PredictorSource",
    "open_predictor",
    "predict",
    "stream_predictions",
]
