"""From files and arrays to the pixels that a network sees.

Importing this needs no TensorFlow. `densenet_keras.images.graph` reads images in TensorFlow ops.
"""

from densenet_keras.images.geometry import seen_box
from densenet_keras.images.header import read_header
from densenet_keras.images.limits import MAX_IMAGES_PER_REQUEST, MAX_PIXELS, MAX_REQUEST_PIXELS
from densenet_keras.images.listing import named_images
from densenet_keras.images.opening import ImageSource, upright_size
from densenet_keras.images.reading import read_pixels, servable_bytes
from densenet_keras.images.white import white_level

__all__ = [
    "MAX_IMAGES_PER_REQUEST",
    "MAX_PIXELS",
    "MAX_REQUEST_PIXELS",
    "ImageSource",
    "named_images",
    "read_header",
    "read_pixels",
    "seen_box",
    "servable_bytes",
    "upright_size",
    "white_level",
]
