"""Photos to time things on, with no download."""

import io

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image


def jpeg(width, height):
    """A real photo with sensor-like noise, so that it has the file size of one from a camera."""
    pixels = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((width, height)))
    noise = np.random.default_rng(0).integers(-8, 9, (height, width, 1), np.int16)
    encoded = io.BytesIO()
    noisy = Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))
    noisy.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
