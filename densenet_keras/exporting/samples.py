"""One request for each signature: checked before publishing, and replayed to warm up."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from densenet_keras.images import geometry, read_pixels, servable_bytes
from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, IMAGE_FEATURE
from densenet_keras.spec import ImageSpec

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"

type Samples = Mapping[str, Mapping[str, np.ndarray]]


def sample_inputs(spec: ImageSpec) -> Samples:
    """The inputs by signature. All hold the same pictures of coloured blobs."""
    # Lossless, and at the size that needs no resampling, so that rounding in a decoder or a
    # filter is not mistaken for a fault in the network.
    size = geometry.fit(spec.height, spec.width, spec)
    # Two, to show that rows stay in order, and because Keras is very slow on one under oneDNN.
    blobs = np.random.default_rng(0).integers(0, 256, (2, 9, 7, 3), np.uint8)
    pictures = [Image.fromarray(one).resize((size.width, size.height)) for one in blobs]
    pixels = np.stack([np.asarray(picture) for picture in pictures])
    encoded = [servable_bytes(picture) for picture in pixels]
    files = {"image_bytes": np.array(encoded, object)}
    return {
        DEFAULT_SIGNATURE: files,
        "probabilities": files,
        "pixels": {"images": pixels},
        "features": files,
        "classify": {"inputs": np.array([_example(file) for file in encoded], object)},
    }


def sample_pixels(spec: ImageSpec) -> np.ndarray:
    """What the network is given for those requests."""
    return np.stack([read_pixels(one, spec) for one in sample_inputs(spec)["pixels"]["images"]])


def _example(file: bytes) -> bytes:
    example = tf.train.Example()
    example.features.feature[IMAGE_FEATURE].bytes_list.value.append(file)
    return example.SerializeToString()


def write_warm_up(folder: Path, samples: Samples) -> None:
    """TF Serving runs these before a version takes traffic, so no client waits for Grappler.

    Each has one image, so that oneDNN keeps the kernels in the layout that a lone image wants.
    """
    with tf.io.TFRecordWriter(str(folder / WARM_UP_FILE)) as records:
        for signature, inputs in samples.items():
            log = PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = signature
            for key, array in inputs.items():
                request.inputs[key].CopyFrom(tf.make_tensor_proto(array[:1]))
            records.write(log.SerializeToString())
