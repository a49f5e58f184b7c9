"""The graph gives the pixels that Pillow gives, or refuses."""

import base64
import contextlib
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from densenet_keras.errors import ImageError
from densenet_keras.images import (
    MAX_IMAGES_PER_REQUEST,
    named_images,
    read_header,
    read_pixels,
    servable_bytes,
)
from densenet_keras.images.depth import deep_png
from densenet_keras.images.graph import decode_images, fit_images
from densenet_keras.images.graph_bytes import GraphBytes
from densenet_keras.images.header import parse_header
from densenet_keras.spec import ImageSpec
from tests.images.samples import (
    animation,
    claiming_size,
    deep_colour_tiff,
    deep_picture,
    encode,
    picture,
    with_extra_scans,
)

WHOLE = ImageSpec(40, 56)
CROPPED = ImageSpec(48, 48, 0.875, "bilinear", white=4095)
KINDS = ["JPEG", "PNG", "GIF", "BMP", "WEBP"]
Refusal = tf.errors.InvalidArgumentError


def decode(files, spec=WHOLE):
    return decode_images(tf.constant(files, tf.string), spec).numpy()


def assert_same(pixels, source, spec=WHOLE):
    np.testing.assert_array_equal(pixels, read_pixels(source, spec))


@pytest.mark.parametrize("spec", [WHOLE, CROPPED])
def test_every_orientation_at_every_ratio(spec):
    pictures = [picture(side, side * 4 // 3 + 1) for side in (21, 100, 181, 365, 701)]
    files = [encode(pixels, "JPEG", turn) for pixels in pictures for turn in range(1, 9)]
    for pixels, data in zip(decode(files, spec), files, strict=True):
        assert_same(pixels, data, spec)


READABLE = {
    **{kind: encode(picture(), kind) for kind in KINDS},
    "grey JPEG": encode(picture(300, 400, 1), "JPEG"),
    "progressive JPEG": encode(picture(300, 400), "JPEG", 8, byte_order="<", progressive=True),
    "JPEG with XMP": encode(picture(), "JPEG", xmp=b'<x tiff:Orientation="6"/>'),
    "JPEG with a trailer": encode(picture(), "JPEG", 3) + b"a phone's video",
    "two-picture JPEG": animation("MPO"),
    "turned PNG": encode(picture(), "PNG", 6),
    "deep PNG": encode(picture(channels=1).astype(np.uint16) * 250, "PNG"),
    **{f"12-bit PNG of {n} channels": deep_png(deep_picture(12, n)) for n in (1, 2, 3, 4)},
    "PNG brighter than white": deep_png(deep_picture(16, 4)),
    "progressive JPEG with a video": with_extra_scans(0) + random.Random(0).randbytes(10**7),
    "one-bit PNG": encode(picture(), "PNG", mode="1"),
    "PNG with alpha": encode(picture(channels=4), "PNG"),
    "grey PNG with alpha": encode(picture(channels=2), "PNG"),
    "palette PNG with alpha": encode(Image.fromarray(picture(channels=4)).quantize(), "PNG"),
    "animated PNG": animation("PNG"),
    "turned WebP": encode(picture(), "WEBP", 7),
    "WebP with alpha": encode(picture(channels=4), "WEBP"),
    "lossless WebP": encode(picture(channels=4), "WEBP", lossless=True),
    "one pixel": encode(np.full((1, 1, 3), 77, np.uint8), "PNG"),
    "several strips": encode(picture(1100, 2100), "BMP"),
    "tall strip": encode(picture(3000, 2), "PNG"),
    "wide strip": encode(picture(2, 3000), "PNG"),
}


@pytest.mark.parametrize("spec", [WHOLE, CROPPED])
@pytest.mark.parametrize("name", READABLE)
def test_raw_files_are_read_as_pillow_reads_them(name, spec):
    assert_same(decode([READABLE[name]], spec)[0], READABLE[name], spec)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encode(picture(), "JPEG", mode="CMYK"), "CMYK"),
        (encode(picture(), "PNG", transparency=(1, 2, 3)), "colour key"),
        (encode(picture(), "GIF", mode="P", transparency=40, optimize=False), "opaque GIF"),
        (animation("GIF"), "still, opaque GIF"),
        (animation("WEBP"), "animated WebP"),
        (encode(picture(), "BMP", mode="P"), "24-bit BMP"),
        (encode(picture(), "TIFF"), "not a JPEG, PNG, GIF, BMP or WebP"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_be_misread_is_refused_and_the_client_converts_it(data, message):
    with pytest.raises(Refusal, match=f"Image 1: .*{message}"):
        decode([READABLE["JPEG"], data])
    assert_same(decode([servable_bytes(data)])[0], data)


@pytest.mark.parametrize("kind", KINDS)
def test_truncated_and_oversized_files_are_refused_from_their_header(kind):
    with pytest.raises(Refusal, match="truncated"):
        decode([READABLE[kind][:-50]])
    with pytest.raises(Refusal, match="128 megapixels"):
        decode([claiming_size(kind, 12_000, 12_000)])


@pytest.mark.parametrize("spec", [WHOLE, CROPPED])
def test_deep_files_reach_the_graph_with_their_depth(spec):
    files = [encode(deep_picture()[..., 0], "TIFF", turn) for turn in (1, 6)]
    files.append(deep_colour_tiff(deep_picture(channels=3)))
    key = int(deep_picture()[0, 0, 0])
    files += [encode(deep_picture()[..., 0], "PNG", turn, transparency=key) for turn in range(1, 9)]
    for pixels, data in zip(decode([*map(servable_bytes, files)], spec), files, strict=True):
        assert_same(pixels, data, spec)


def test_the_scans_of_a_jpeg_are_limited():
    extra = 64 - with_extra_scans(0).count(b"\xff\xda")
    assert_same(decode([with_extra_scans(extra)])[0], with_extra_scans(extra))
    for data in (with_extra_scans(extra + 1), with_extra_scans(400, hidden_ending=True)):
        with pytest.raises(Refusal, match=r"Image 0: .*more than 64 scans"):
            decode([data])


@pytest.mark.parametrize("kind", KINDS)
def test_text_in_place_of_a_file_is_told_what_to_send(kind):
    text = base64.b64encode(READABLE[kind])
    with pytest.raises(Refusal, match=r"is base64 text.*b64"):
        decode([text])
    with pytest.raises(Refusal, match=r"is a data: URL.*b64"):
        decode([b"data:image/png;base64," + text])


def test_limits_of_a_request():
    assert decode([]).shape == (0, 40, 56, 3)
    with pytest.raises(Refusal, match="Image 0: The image is empty"):
        decode([b""])
    with pytest.raises(Refusal, match="256 images at most"):
        decode([READABLE["JPEG"]] * (MAX_IMAGES_PER_REQUEST + 1))
    with pytest.raises(Refusal, match="1,000 megapixels at most"):
        decode([claiming_size("PNG", 10_000, 10_000)] * 11)


@pytest.mark.parametrize("spec", [WHOLE, CROPPED])
def test_fitting_pixels(spec):
    fit = tf.function(
        lambda pixels: fit_images(pixels, spec), [tf.TensorSpec([None] * 4, tf.uint8)]
    )
    for size in [(40, 56), (48, 48), (9, 200), (333, 250)]:
        batch = np.stack([picture(*size, seed=seed) for seed in range(2)])
        for pixels, source in zip(fit(batch).numpy(), batch, strict=True):
            assert_same(pixels, source, spec)
    for shape in [(1, 8, 8, 4), (1, 0, 8, 3)]:
        with pytest.raises(Refusal, match="must have the shape"):
            fit(np.zeros(shape, np.uint8))


def mutations(count, reach):
    """Valid files with bytes changed, inserted or cut, within `reach` bytes of the start."""
    chance = random.Random(0)
    files = [data for data in READABLE.values() if len(data) < 20_000]
    for _ in range(count):
        data = bytearray(chance.choice(files))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(min(reach, len(data)) + 1)
            filler = chance.choice([b"\xff" * 4, bytes(4), chance.randbytes(4)])
            length = chance.choice([1, 1, 2, 4])
            data[at : at + chance.choice([length] * 6 + [0, len(data)])] = filler[:length]
        yield bytes(data)


def test_fuzzed_headers_parse_alike_in_python_and_in_the_graph():
    parse = tf.function(
        lambda data: parse_header(GraphBytes(data)), [tf.TensorSpec([], tf.string)], autograph=False
    )
    for data in mutations(600, reach=120):
        assert [value.numpy() for value in parse(data)] == list(read_header(data)), data[:140]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_fuzzed_files_get_the_same_pixels_or_a_refusal():
    answered = 0
    for data in mutations(300, reach=90):
        header = read_header(data)
        if not header.refusal and header.height * header.width > 10**6:
            continue
        with contextlib.suppress(Refusal, ImageError):
            assert_same(decode([data])[0], data)
            answered += 1
    assert answered > 30


@pytest.mark.exhaustive
def test_real_files_of_every_format(shared_data):
    unopenable = {"rgb32f_bw.tiff", "rgb32f_color.tiff", "hpredict_cmyk.tiff"}
    raw = 0
    for name, path in named_images(shared_data / "formats"):
        if name.endswith((*unopenable, "arrow.heic")):
            continue
        data = servable_bytes(path)
        assert_same(decode([data])[0], path)
        own = Path(path).read_bytes()
        raw += data == own
        if data != own:
            with pytest.raises(Refusal, match="Image 0"):
                decode([own])
    assert raw > 180


@pytest.mark.slow
def test_decoding_stays_on_the_cpu_beside_a_gpu(shared_data, tmp_path):
    library, source = tmp_path / "stand_in.so", shared_data.parent / "gpu" / "stand_in.c"
    flags = [*tf.sysconfig.get_compile_flags()[:1], *tf.sysconfig.get_link_flags()]
    subprocess.run(["gcc", "-shared", "-fPIC", source, *flags, "-o", library], check=True)
    command = [sys.executable, "-m", "tests.images.placement", library, tmp_path / "export"]
    placed = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    # What is left on the GPU only hands the result on.
    assert placed["gpus"] == 1 and placed["CPU:0"] > 1000 and placed.get("GPU:0", 0) < 10
