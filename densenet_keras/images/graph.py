"""`read_pixels` in ops that stock TF Serving 2.20 runs: the same pixels, or a clear refusal."""

from collections.abc import Callable
from functools import cache, partial

import tensorflow as tf

from densenet_keras.images import depth, geometry
from densenet_keras.images.colour import BACKGROUND
from densenet_keras.images.graph_bytes import GraphBytes
from densenet_keras.images.graph_resize import resize
from densenet_keras.images.header import REFUSALS, Header, parse_header
from densenet_keras.images.limits import (
    MAX_IMAGES_PER_REQUEST,
    MAX_REQUEST_PIXELS,
    TOO_LARGE,
    TOO_MANY_IMAGES,
    TOO_MANY_PIXELS,
    is_too_large,
)
from densenet_keras.spec import ImageSpec

# Each image in flight may take gigabytes at the pixel limit.
_IMAGES_IN_FLIGHT = 2
# Decoders have no GPU kernels, and a header takes over a thousand tiny ops, each of which would
# be a launch and a copy there.
_DEVICE = "/device:CPU:0"
_FILES = tf.TensorSpec([None], tf.string)


def decode_images(image_bytes: tf.Tensor, spec: ImageSpec) -> tf.Tensor:
    """Encoded files, string `[N]`, to the network's input, uint8 `[N, H, W, 3]`.

    Every header is checked before any pixel is decoded. A refusal is an InvalidArgument error
    that names the image by its position, counted from 0.
    """
    return _decoder(spec)(image_bytes)


def fit_images(pixels: tf.Tensor, spec: ImageSpec) -> tf.Tensor:
    """Pictures of any one size, uint8 `[N, h, w, 3]`, to the network's input, `[N, H, W, 3]`."""
    with tf.device(_DEVICE):
        return _fit_images(pixels, spec)


def _fit_images(pixels: tf.Tensor, spec: ImageSpec) -> tf.Tensor:
    count, height, width, channels = tf.unstack(tf.shape(pixels, tf.int64), 4)
    checks = [
        # TF Serving does not compare a request's shape with the signature.
        _require(
            (channels == 3) & (height * width > 0),
            "Pixels must have the shape [images, height, width, 3]. Convert them to RGB.",
        ),
        _require(~is_too_large(height, width), TOO_LARGE),
        _require_few_images(count),
        _require_few_pixels(count * height * width),
    ]
    with tf.control_dependencies(checks):
        pixels, height, width = map(tf.identity, (pixels, height, width))

    def fit_each() -> tf.Tensor:
        placed = geometry.fit(height, width, spec, tf.maximum)
        box = geometry.decoded_box(height, width, placed, spec)
        return tf.map_fn(
            lambda picture: resize(tf.transpose(picture, [1, 0, 2]), box, spec),
            pixels,
            fn_output_signature=tf.TensorSpec([spec.height, spec.width, 3], tf.uint8),
            parallel_iterations=_IMAGES_IN_FLIGHT,
        )

    is_ready = (height == spec.height) & (width == spec.width) & (spec.crop is None)
    fitted = tf.cond(is_ready, lambda: pixels, fit_each)
    return tf.ensure_shape(fitted, [None, spec.height, spec.width, 3])


@cache
def _decoder(spec: ImageSpec) -> Callable[[tf.Tensor], tf.Tensor]:
    """One traced function for each spec, which the signatures of an export share."""

    @tf.function(input_signature=[_FILES], autograph=False)
    def decode(files: tf.Tensor) -> tf.Tensor:
        with tf.device(_DEVICE):
            return tf.map_fn(
                lambda item: _decode_one(item[0], item[1], spec),
                (files, _accepted_headers(files)),
                fn_output_signature=tf.TensorSpec([spec.height, spec.width, 3], tf.uint8),
                parallel_iterations=_IMAGES_IN_FLIGHT,
            )

    return decode


@tf.function(input_signature=[_FILES], autograph=False)
def _accepted_headers(files: tf.Tensor) -> Header:
    with tf.control_dependencies([_require_few_images(tf.size(files))]):
        files = tf.identity(files)
    headers = tf.map_fn(
        lambda data: parse_header(GraphBytes(data)),
        files,
        fn_output_signature=Header(tf.int64, tf.int64, tf.int64, tf.bool, tf.bool, tf.int64),
        parallel_iterations=1,
    )
    first = tf.where(headers.refusal > 0)[:1, 0]
    reason = tf.gather(list(REFUSALS.values()), tf.gather(headers.refusal, first))
    readable = _require(
        tf.size(first) == 0, tf.strings.join(["Image ", tf.as_string(first), ": ", reason])
    )
    with tf.control_dependencies([readable]):
        few = _require_few_pixels(tf.reduce_sum(headers.height * headers.width))
    with tf.control_dependencies([few]):
        return Header(*map(tf.identity, headers))


def _require(condition: tf.Tensor, message: str | tf.Tensor) -> tf.Operation:
    return tf.debugging.Assert(condition, [message])


def _require_few_images(count: tf.Tensor) -> tf.Operation:
    return _require(count <= MAX_IMAGES_PER_REQUEST, TOO_MANY_IMAGES)


def _require_few_pixels(count: tf.Tensor) -> tf.Operation:
    return _require(count <= MAX_REQUEST_PIXELS, TOO_MANY_PIXELS)


def _decode_one(data: tf.Tensor, header: Header, spec: ImageSpec) -> tf.Tensor:
    turns = tf.cast(list(geometry.TURNS.values()), tf.int64)
    turn = geometry.Turn(*tf.unstack(tf.gather(turns, header.orientation - 1)))
    is_swapped = turn.swap_axes == 1
    height = tf.where(is_swapped, header.width, header.height)
    width = tf.where(is_swapped, header.height, header.width)
    placed = geometry.fit(height, width, spec, tf.maximum)

    # The ratio is an attribute of the op, so each needs a branch. The DCT method is Pillow's.
    ratios = geometry.JPEG_RATIOS
    decoders = [
        partial(tf.io.decode_jpeg, data, ratio=ratio, dct_method="INTEGER_ACCURATE")
        for ratio in ratios
    ]
    shrinks = [geometry.can_shrink(height, width, placed, ratio) for ratio in ratios[1:]]
    choice = tf.where(header.is_jpeg, tf.reduce_sum(tf.cast(shrinks, tf.int32)), len(ratios))
    stored = tf.switch_case(choice, [*decoders, partial(_decode_and_flatten, data, header, spec)])
    ratio = tf.gather(tf.constant([*ratios, 1], tf.int64), choice)

    columns = tf.transpose(stored, tf.where(is_swapped, [0, 1, 2], [1, 0, 2]))
    columns = tf.reverse(columns, tf.where([turn.flip_left_right, turn.flip_top_bottom])[:, 0])
    box = geometry.decoded_box(height, width, placed, spec, ratio, turn)
    return tf.broadcast_to(resize(columns, box, spec), [spec.height, spec.width, 3])


def _decode_deep(data: tf.Tensor, white: int) -> tf.Tensor:
    """A 16-bit PNG file as bytes, as `depth.shown` makes them."""
    samples = tf.io.decode_png(data, dtype=tf.uint16)
    colours = tf.where(tf.shape(samples)[2] < 3, 1, 3)
    scaled = depth.to_eight_bits(tf.cast(samples[..., :colours], tf.int32), white)
    alpha = depth.to_eight_bits(tf.cast(samples[..., colours:], tf.int32), None)
    return tf.concat([tf.cast(tf.minimum(part, 255), tf.uint8) for part in (scaled, alpha)], 2)


def _decode_and_flatten(data: tf.Tensor, header: Header, spec: ImageSpec) -> tf.Tensor:
    """A PNG, GIF, BMP or WebP file as grey or RGB."""
    # This keeps the high byte of 16-bit samples, which is right for the full range.
    decode = partial(tf.io.decode_image, data, expand_animations=False)
    if spec.white is None:
        pixels = decode()
    else:
        pixels = tf.cond(header.is_deep, partial(_decode_deep, data, spec.white), decode)

    def composite() -> tf.Tensor:
        # The sum is at most 255 * 255 + 127, which fits.
        colours, alpha = (tf.cast(part, tf.uint16) for part in (pixels[..., :-1], pixels[..., -1:]))
        return tf.cast((colours * alpha + (BACKGROUND * (255 - alpha) + 127)) // 255, tf.uint8)

    has_alpha = tf.shape(pixels)[2] % 2 == 0
    return tf.cond(has_alpha, composite, lambda: pixels)
