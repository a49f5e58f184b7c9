import io

import numpy as np
import pytest
from PIL import Image

from densenet_keras.images import read_pixels, servable_bytes, white_level
from densenet_keras.images.depth import deep_png
from densenet_keras.spec import ImageSpec
from tests.images.samples import deep_colour_tiff, deep_picture, encode, picture

GREY, COLOUR = deep_picture(), deep_picture(channels=3)
TWELVE_BIT_FILES = {
    "grey PNG": (encode(GREY[..., 0], "PNG"), GREY),
    "grey TIFF": (encode(GREY[..., 0], "TIFF", compression="tiff_lzw"), GREY),
    "grey JPEG 2000": (encode(GREY[..., 0], "JPEG2000"), GREY),
    "Pillow image": (Image.open(io.BytesIO(encode(GREY[..., 0], "PNG"))), GREY),
    "opaque grey PNG": (deep_png(np.dstack([GREY, GREY | 65535])), GREY),
    "colour PNG": (deep_png(COLOUR), COLOUR),
    "opaque colour PNG": (deep_png(np.dstack([COLOUR, GREY | 65535])), COLOUR),
    "colour TIFF": (deep_colour_tiff(COLOUR), COLOUR),
    "big-endian TIFF": (deep_colour_tiff(COLOUR, ">"), COLOUR),
    "deflated TIFF": (deep_colour_tiff(COLOUR, ">", deflated=True), COLOUR),
    "turned TIFF": (deep_colour_tiff(COLOUR, orientation=6), np.rot90(COLOUR, -1)),
}


@pytest.mark.parametrize("name", TWELVE_BIT_FILES)
def test_twelve_bits_look_as_eight_do(name):
    source, samples = TWELVE_BIT_FILES[name]
    expected = np.broadcast_to(samples >> 4, (*samples.shape[:2], 3))
    assert white_level([source]) == 4095
    spec = ImageSpec(*samples.shape[:2], white=4095)
    assert np.array_equal(read_pixels(source, spec), expected)
    assert np.array_equal(read_pixels(servable_bytes(source), white=4095), expected)
    assert np.array_equal(read_pixels(source), expected >> 4)


def test_samples_above_white_are_white_and_other_images_are_untouched():
    deep = encode(np.array([[0, 1023, 1024, 65535]], np.uint16), "PNG")
    assert read_pixels(deep, white=1023)[0, :, 0].tolist() == [0, 255, 255, 255]
    assert np.array_equal(read_pixels(encode(picture(), "PNG"), white=1023), picture())


@pytest.mark.parametrize(("bits", "white"), [(8, 255), (10, 1023), (14, 16383), (16, None)])
def test_the_white_level_is_that_of_the_bits_in_use(bits, white):
    files = [deep_png(deep_picture(bits) // dimming) for dimming in (1, 3, 9)]
    others = [encode(picture(), "JPEG"), picture(), b"broken", "missing.png"]
    assert white_level([*others, *files]) == white
    assert white_level(others) is None


def test_a_hot_pixel_or_a_stray_file_does_not_darken_the_rest():
    hot = np.tile(GREY, (3, 3, 1))
    hot[5, 5] = 65535
    assert white_level([deep_png(hot)] * 30 + [deep_png(deep_picture(16))]) == 4095


def test_only_a_sample_of_many_images_is_read():
    fetched = []

    def fetch():
        fetched.append(1)
        return TWELVE_BIT_FILES["grey PNG"][0]

    assert white_level([fetch] * 100_000) == 4095
    assert len(fetched) < 200
