import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image, ImageOps

from densenet_keras.errors import ImageError
from densenet_keras.images import read_header, read_pixels, seen_box, servable_bytes, upright_size
from densenet_keras.spec import ImageSpec
from tests.images.samples import (
    animation,
    claiming_size,
    distance,
    encode,
    picture,
    png_chunk,
    with_extra_scans,
)


def test_importing_needs_no_tensorflow():
    code = "import sys, densenet_keras.images, densenet_keras.data; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tensorflow", "keras", "pandas", "scipy", "pydicom"} & set(modules)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {}),
        ("JPEG", {"byte_order": "<"}),
        ("JPEG", {"mode": "CMYK"}),
        ("PNG", {}),
        ("WEBP", {}),
    ],
)
def test_orientation_is_applied_as_pillow_does(kind, options, orientation):
    data = encode(picture(), kind, orientation, **options)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    assert np.array_equal(read_pixels(data), expected)
    assert upright_size(data) == expected.size[::-1]
    assert np.array_equal(read_pixels(Image.open(io.BytesIO(data))), expected)
    assert np.array_equal(read_pixels(servable_bytes(data)), expected)


@pytest.mark.parametrize("kind", ["TIFF", "AVIF", "HEIF"])
def test_formats_that_turn_themselves_are_turned_once(kind):
    data = encode(picture(), kind, orientation=6, **({} if kind == "TIFF" else {"quality": 95}))
    assert distance(read_pixels(data), np.rot90(picture(), -1)).mean() < 6
    assert upright_size(data) == (80, 60)
    small = ImageSpec(20, 15, crop=1.0)
    assert np.array_equal(read_pixels(data, small), read_pixels(read_pixels(data), small))


@pytest.mark.parametrize("xmp", [b'<x tiff:Orientation="6"/>', b"<tiff:Orientation>6</"])
def test_xmp_orientation_counts_only_when_exif_has_none(xmp):
    assert read_pixels(encode(picture(), "JPEG", xmp=xmp)).shape == (80, 60, 3)
    assert read_pixels(encode(picture(), "JPEG", 1, xmp=xmp)).shape == (60, 80, 3)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_broken_exif_does_not_cost_the_picture(mode):
    data = encode(picture(), "JPEG", mode=mode, exif=b"Exif\0\0not a TIFF structure")
    assert distance(read_pixels(data), picture()).mean() < 6


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled(kind):
    deep = np.array([[0, 257, 32896, 65535]], np.uint16)
    assert read_pixels(encode(deep, kind))[0, :, 0].tolist() == [0, 1, 128, 255]


def test_floats_in_a_file_are_stretched():
    data = encode(np.array([[-1, 0, 4]], np.float32), "TIFF")
    assert read_pixels(data)[0, :, 0].tolist() == [0, 51, 255]


def test_transparency_is_shown_on_white():
    rgba = np.array([[[0, 0, 0, 0], [0, 100, 200, 255], [0, 0, 0, 51]]], np.uint8)
    expected = [[[255, 255, 255], [0, 100, 200], [204, 204, 204]]]
    assert read_pixels(encode(rgba, "PNG")).tolist() == read_pixels(rgba).tolist() == expected


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key"),
    [
        (4, 0, b"\x50", b"\0\5"),
        (16, 0, b"\x12\x34\0\0", b"\x12\x34"),
        (16, 2, b"\x12\x34" * 3 + bytes(6), b"\x12\x34" * 3),
    ],
)
def test_a_colour_key_works_at_any_depth(depth, colour_type, row, key):
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 2, 1, depth, colour_type, 0, 0, 0),
        b"tRNS": key,
        b"IDAT": zlib.compress(b"\0" + row),
        b"IEND": b"",
    }
    data = b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks.items())
    for source in (data, servable_bytes(data)):
        assert read_pixels(source, ImageSpec(1, 2)).tolist() == [[[255] * 3, [0] * 3]]


def test_the_format_comes_from_the_content(tmp_path):
    (tmp_path / "really-a-png.jpg").write_bytes(encode(picture(), "PNG"))
    assert np.array_equal(read_pixels(tmp_path / "really-a-png.jpg"), picture())


@given(st.integers(2, 150), st.integers(2, 150), st.sampled_from([0.875, 0.95, 1.0]))
def test_cropping_is_resize_then_centre_crop(height, width, crop):
    pixels, short = picture(height, width), int(32 / crop)
    long = int(short * max(height, width) / min(height, width))
    size = (short, long) if width <= height else (long, short)
    left, top = (round((side - 32) / 2) for side in size)
    resized = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)
    expected = resized.crop((left, top, left + 32, top + 32))
    assert distance(read_pixels(pixels, ImageSpec(32, 32, crop)), expected).max() <= 2


def test_the_seen_box():
    assert seen_box(300, 400, ImageSpec(224, 224)) == (0, 0, 400, 300)
    assert seen_box(512, 1024, ImageSpec(224, 224, 0.875)) == (288, 32, 736, 480)


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_large_jpeg_is_shrunk_by_the_decoder_with_little_change(orientation):
    data, spec = encode(picture(601, 803), "JPEG", orientation), ImageSpec(48, 48)
    assert 0 < distance(read_pixels(data, spec), read_pixels(read_pixels(data), spec)).mean() < 0.6


def test_a_pillow_image_is_left_as_it_was():
    image = Image.open(io.BytesIO(encode(picture(400, 600), "JPEG", 6)))
    read_pixels(image, ImageSpec(16, 16))
    assert image.size == (600, 400)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, np.float64])
def test_arrays_in_the_byte_range(dtype):
    assert np.array_equal(read_pixels(picture().astype(dtype)), picture())
    grey = picture(channels=1)
    assert np.array_equal(read_pixels(grey[..., None].astype(dtype)), np.dstack([grey] * 3))


@pytest.mark.parametrize(
    "array",
    [
        picture() / 255,
        picture() / 127.5 - 1,
        picture() - np.array([103.9, 116.8, 123.7]),
        np.full((4, 4, 3), 2.64),
        picture().astype(np.uint16) * 257,
        np.full((4, 4, 3), np.nan),
    ],
)
def test_normalised_arrays_are_refused(array):
    with pytest.raises(ImageError, match=r"takes 0-255.*preprocess_input"):
        read_pixels(array)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("read", [read_pixels, servable_bytes])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image"),
        (encode(picture(), "JPEG")[:-300], "truncated"),
        (encode(picture(), "PNG")[:-300], "truncated"),
        ("no/such/file.jpg", "does not exist"),
        (".", "cannot be opened"),
        (picture().transpose(2, 0, 1), r"shape \(3, 60, 80\)"),
        (None, "NoneType is not an image"),
        (claiming_size("PNG", 12_000, 12_000), "128 megapixels.*12,000 x 12,000"),
        (claiming_size("JPEG", 60_000, 60_000), "128 megapixels"),
        (claiming_size("PNG", 70_000, 1), "65,535 pixels a side"),
        (with_extra_scans(400), "more than 64 scans"),
        (with_extra_scans(400, hidden_ending=True), "more than 64 scans"),
        (with_extra_scans(400, "CMYK"), "more than 64 scans"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, source, message):
    with pytest.raises(ImageError, match=message):
        read(source)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "BMP", "WEBP"])
def test_plain_files_are_served_as_they_are(kind):
    data = encode(picture(), kind)
    assert servable_bytes(data) == data
    assert read_header(data)[:3] == (60, 80, 1)


@pytest.mark.parametrize(
    "source", [picture(), encode(picture(), "TIFF"), animation("GIF")], ids=["array", "tiff", "gif"]
)
def test_other_images_are_served_as_the_same_pixels(source):
    data = servable_bytes(source)
    assert data.startswith(b"\x89PNG")
    assert np.array_equal(read_pixels(data), read_pixels(source))
