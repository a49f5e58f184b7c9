"""Learn an encoded image's size and orientation, and whether TensorFlow decodes it faithfully.

This is written in `FileBytes` operations, with no `if` or `while` on the file's contents. So the
same code runs in Python and is traced into the exported graph, and the two agree on every file.
"""

from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from densenet_keras.images.file_bytes import FileBytes, Value
from densenet_keras.images.limits import MAX_SCANS, TOO_LARGE, TOO_MANY_SCANS, is_too_large
from densenet_keras.images.orientation import read_orientation

_CONVERT = "Send it as a plain RGB JPEG or PNG, or use `densenet-keras predict`, which converts it."
_WRAP = 'In JSON, send {"b64": "<the file in base64>"}. Over gRPC, send the file as it is.'
REFUSALS = {
    "none": "",
    "empty": "The image is empty. Send the bytes of an image file.",
    "unknown": f"The bytes are not a JPEG, PNG, GIF, BMP or WebP image. {_CONVERT}",
    "damaged": "The image is truncated or damaged. Send the whole file, or save it again.",
    "too large": TOO_LARGE,
    "jpeg": f"The server cannot read CMYK, 12-bit or arithmetic-coded JPEG files. {_CONVERT}",
    "png": f"The server cannot read PNG files with a transparent colour key. {_CONVERT}",
    "gif": f"The server reads only still, opaque GIF files of up to 4 MB. {_CONVERT}",
    "bmp": f"The server reads only plain 24-bit BMP files. {_CONVERT}",
    "webp": f"The server cannot read animated WebP files. {_CONVERT}",
    "scans": TOO_MANY_SCANS,
    "base64": f"The image is base64 text, not the bytes of a file. {_WRAP}",
    "data url": f"The image is a data: URL. Remove everything up to the comma. {_WRAP}",
}
# A scan's marker, and the high byte of its length, which decoders require to be 0.
JPEG_SCAN_START = b"\xff\xda\0"
# How JPEG, PNG, GIF, WebP and BMP files start in base64.
_BASE64_STARTS = (b"/9j/", b"iVBOR", b"R0lGOD", b"UklGR", b"Qk")
_JPEG_START = b"\xff\xd8\xff"
_JPEG_END = b"\xff\xd9"
_JPEG_SCAN = b"\xff\xda"
_JPEG_PROGRESSIVE = 0xC2
_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_PALETTE = 3
_EXIF_PREFIX = b"Exif\0\0"
_MAX_SEGMENTS = 2048
_MAX_GIF_EXTENSIONS = 8
_MAX_GIF_BLOCKS = 16_384


class Header(NamedTuple):
    """The size is as stored, before turning. `refusal` indexes `REFUSALS`, so 0 is none."""

    height: Value
    width: Value
    orientation: Value
    is_jpeg: Value
    is_deep: Value
    refusal: Value


class _Layout(NamedTuple):
    height: Value
    width: Value
    refusal: Value
    exif_at: Value
    metadata_end: Value = 0


def read_header(data: bytes) -> Header:
    """What the exported graph will make of these bytes."""
    return parse_header(FileBytes(data))


def is_graph_format(start: bytes) -> bool:
    """Whether a file starts as one of the formats that the graph reads."""
    return any(matches for matches, _ in _formats(FileBytes(start)))


def parse_header(file: FileBytes) -> Header:
    height, width, refusal, exif_at, metadata_end = file.branch(
        [(matches, partial(read, file)) for matches, read in _formats(file)],
        partial(_unknown, file),
    )
    refusal = _first(
        file,
        (is_too_large(height, width), "too large"),
        ((refusal == 0) & (height * width == 0), "damaged"),
        otherwise=refusal,
    )
    orientation = read_orientation(file, exif_at, metadata_end)
    is_deep = file.holds(0, _PNG_START) & file.holds(24, b"\x10")
    return Header(height, width, orientation, file.holds(0, _JPEG_START), is_deep, refusal)


def _formats(file: FileBytes) -> list[tuple[Value, Callable[[FileBytes], _Layout]]]:
    return [
        (file.holds(0, _JPEG_START), _jpeg),
        (file.holds(0, _PNG_START), _png),
        (file.holds(0, b"GIF87a") | file.holds(0, b"GIF89a"), _gif),
        (file.holds(0, b"BM"), _bmp),
        (file.holds(0, b"RIFF") & file.holds(8, b"WEBP"), _webp),
    ]


def _first(file: FileBytes, *faults: tuple[Value, str], otherwise: Value = 0) -> Value:
    """The refusal of the first fault that holds."""
    for holds, name in reversed(faults):
        otherwise = file.where(holds, list(REFUSALS).index(name), otherwise)
    return otherwise


def _lacks(file: FileBytes, ending: bytes, start: Value) -> Value:
    """Whether the file is cut short. Phones append data after the ending, so it may be earlier."""
    last = file.size - len(ending)
    found = file.branch(
        [(file.holds(last, ending), lambda: last)], lambda: file.find(ending, start, file.size)
    )
    return found == file.size


def _unknown(file: FileBytes) -> _Layout:
    refusal = _first(
        file,
        (file.size == 0, "empty"),
        (file.holds(0, b"data:"), "data url"),
        (reduce(or_, (file.holds(0, start) for start in _BASE64_STARTS)), "base64"),
        (True, "unknown"),
    )
    return _Layout(0, 0, refusal, file.size)


def _jpeg(file: FileBytes) -> _Layout:
    def is_segment(at: Value, *_: Value) -> Value:
        # Markers D0 to D9 have no length, and DA starts the pixels.
        marker = file.number(at, 2)
        return (marker >= 0xFFC0) & ((marker < 0xFFD0) | (marker > 0xFFDA))

    def skip_segment(at: Value, frame: Value, exif: Value) -> tuple[Value, ...]:
        marker = file.number(at + 1, 1)
        is_exif = (marker == 0xE1) & (exif == file.size) & file.holds(at + 4, _EXIF_PREFIX)
        is_frame = (marker < 0xD0) & (marker != 0xC4) & (marker != 0xCC)
        return (
            at + file.where(marker == 0xFF, 1, 2 + file.number(at + 2, 2)),
            file.where(is_frame, at, frame),
            file.where(is_exif, at + 4 + len(_EXIF_PREFIX), exif),
        )

    def count_scans() -> Value:
        # To the file's end, since a false ending can hide in a comment.
        return _first(file, (file.occurs_over(MAX_SCANS, JPEG_SCAN_START, scan), "scans"))

    scan, frame, exif = file.walk(
        is_segment, skip_segment, (2, file.size, file.size), _MAX_SEGMENTS
    )
    coding, bits, channels = (file.number(frame + offset, 1) for offset in (1, 4, 9))
    # Decoders stop after one scan unless the file is progressive or that scan lacks a channel.
    has_more_scans = (coding == _JPEG_PROGRESSIVE) | (file.number(scan + 4, 1) < channels)
    scans_refusal = file.branch([(has_more_scans, count_scans)], lambda: 0)
    refusal = _first(
        file,
        ((file.number(scan, 2) != int.from_bytes(_JPEG_SCAN)) | (frame == file.size), "damaged"),
        (_lacks(file, _JPEG_END, scan), "damaged"),
        ((coding > _JPEG_PROGRESSIVE) | (bits != 8) | ((channels != 1) & (channels != 3)), "jpeg"),
        otherwise=scans_refusal,
    )
    return _Layout(file.number(frame + 5, 2), file.number(frame + 7, 2), refusal, exif, scan)


def _png(file: FileBytes) -> _Layout:
    def is_before_pixels(at: Value, _: Value) -> Value:
        return (at < file.size) & (file.number(at + 4, 4) != int.from_bytes(b"IDAT"))

    def skip_chunk(at: Value, key: Value) -> tuple[Value, ...]:
        return at + 12 + file.number(at, 4), file.where(file.holds(at + 4, b"tRNS"), 1, key)

    pixels, has_key = file.walk(is_before_pixels, skip_chunk, (8, 0), _MAX_SEGMENTS)
    colour_type = file.number(25, 1)
    refusal = _first(
        file,
        (file.number(pixels + 4, 4) != int.from_bytes(b"IDAT"), "damaged"),
        (_lacks(file, b"IEND\xaeB`\x82", pixels), "damaged"),
        ((has_key == 1) & (colour_type != _PNG_PALETTE), "png"),
    )
    # EXIF may follow thousands of pixel chunks, so searching is quicker than walking on.
    big, little = (file.find(b"eXIf" + order, 0, file.size) for order in (b"MM\0*", b"II*\0"))
    exif = file.where(big < little, big, little) + 4
    return _Layout(file.number(20, 4), file.number(16, 4), refusal, exif, file.size)


def _gif(file: FileBytes) -> _Layout:
    def palette_bytes(flags: Value) -> Value:
        return flags // 128 * 3 * 2 ** (flags % 8 + 1)

    def skip_blocks(start: Value) -> Value:
        (at,) = file.walk(
            lambda at: file.number(at, 1) > 0,
            lambda at: (at + 1 + file.number(at, 1),),
            (start,),
            _MAX_GIF_BLOCKS,
        )
        return file.where(file.number(at, 1) == 0, at + 1, file.size)

    def skip_extension(at: Value, transparent: Value) -> tuple[Value, ...]:
        flag = file.where(file.holds(at, b"!\xf9"), file.number(at + 3, 1) % 2, 0)
        return skip_blocks(at + 2), transparent + flag

    frame, transparent = file.walk(
        lambda at, _: file.holds(at, b"!"),
        skip_extension,
        (13 + palette_bytes(file.number(10, 1)), 0),
        _MAX_GIF_EXTENSIONS,
    )
    end = skip_blocks(frame + 11 + palette_bytes(file.number(frame + 9, 1)))
    # TensorFlow paints transparent and uncovered parts black, and unpacks every frame of an
    # animation, however many there are.
    is_plain = (
        file.holds(frame, b",\0\0\0\0")
        & (file.number(frame + 5, 4) == file.number(6, 4))
        & (transparent == 0)
        & file.holds(end, b";")
    )
    refusal = file.where(is_plain, 0, _first(file, (end > file.size, "damaged"), (True, "gif")))
    return _Layout(file.number(8, 2, True), file.number(6, 2, True), refusal, file.size)


def _bmp(file: FileBytes) -> _Layout:
    pixels, header_bytes, width, rows = (file.number(at, 4, True) for at in (10, 14, 18, 22))
    height = file.where(rows >= 2**31, 2**32 - rows, rows)  # Negative means top row first.
    is_plain = (header_bytes >= 40) & file.holds(28, b"\x18\0\0\0\0\0")  # 24 bits, not packed.
    end = pixels + (3 * width + 3) // 4 * 4 * height
    refusal = file.where(
        is_plain & (pixels >= 14 + header_bytes),
        _first(file, (end > file.size, "damaged"), (end < file.size, "bmp")),
        _first(file, (True, "bmp")),
    )
    # Older kinds of header keep the size elsewhere.
    return _Layout(
        file.where(is_plain, height, 0), file.where(is_plain, width, 0), refusal, file.size
    )


def _webp(file: FileBytes) -> _Layout:
    is_extended, is_lossless = file.holds(12, b"VP8X"), file.holds(12, b"VP8L")
    packed = file.number(21, 4, True)

    def side(extended_at: int, lossless_shift: int, lossy_at: int) -> Value:
        simple = file.where(
            is_lossless,
            packed // 2**lossless_shift % 2**14 + 1,
            file.number(lossy_at, 2, True) % 2**14,
        )
        return file.where(is_extended, file.number(extended_at, 3, True) + 1, simple)

    (chunk,) = file.walk(
        lambda at: (at < file.size) & (file.number(at, 4) != int.from_bytes(b"EXIF")),
        lambda at: (at + 8 + (file.number(at + 4, 4, True) + 1) // 2 * 2,),
        (12,),
        _MAX_SEGMENTS,
    )
    exif = chunk + 8 + file.where(file.holds(chunk + 8, _EXIF_PREFIX), len(_EXIF_PREFIX), 0)
    refusal = _first(
        file,
        (8 + file.number(4, 4, True) > file.size, "damaged"),
        (is_extended & (file.number(20, 1) // 2 % 2 == 1), "webp"),
    )
    return _Layout(side(27, 14, 28), side(24, 0, 26), refusal, exif, file.size)
