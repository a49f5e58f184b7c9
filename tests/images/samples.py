"""Small image files made on the spot."""

import io
import struct
import zlib

import numpy as np
from PIL import ExifTags, Image


def picture(height=60, width=80, channels=3, seed=0):
    """Smooth blobs with a little noise: different at every place, yet kind to lossy formats."""
    random = np.random.default_rng(seed)
    coarse = random.integers(0, 256, (channels, 5, 5), dtype=np.uint8)
    planes = [Image.fromarray(plane).resize((width, height)) for plane in coarse]
    noise = random.integers(-6, 7, (height, width, channels))
    return np.clip(np.dstack(planes) + noise, 0, 255).astype(np.uint8).squeeze()


def encode(pixels, kind, orientation=None, mode=None, byte_order=">", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    if orientation is not None:
        exif = Image.Exif()
        exif.endian = byte_order
        exif[ExifTags.Base.Make] = "A camera"
        exif[ExifTags.Base.Orientation] = orientation
        options["exif"] = exif.tobytes()
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def animation(kind):
    frames = [Image.fromarray(picture(seed=seed)) for seed in range(3)]
    return encode(frames[0], kind, save_all=True, append_images=frames[1:])


def png_chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + zlib.crc32(name + content).to_bytes(4)


def with_extra_scans(count, mode="RGB", hidden_ending=False):
    """A progressive JPEG whose last scan is repeated."""
    data = encode(picture(), "JPEG", mode=mode, progressive=True)[:-2]
    comment = b"\xff\xfe\0\4\xff\xd9" * hidden_ending
    return data + comment + data[data.rindex(b"\xff\xda") :] * count + b"\xff\xd9"


def deep_picture(bits=12, channels=1, seed=0):
    """uint16 `[60, 80, channels]`, in which the low bits matter too."""
    coarse = picture(channels=channels, seed=seed).reshape(60, 80, -1).astype(np.uint16)
    noise = np.random.default_rng(seed).integers(0, 2 ** (bits - 8), coarse.shape, np.uint16)
    return coarse << bits - 8 | noise


def deep_colour_tiff(samples, order="<", deflated=False, orientation=1):
    """A 16-bit RGB TIFF, which Pillow cannot write."""
    height, width, _ = samples.shape
    pixels = samples.astype(f"{order}u2").tobytes()
    pixels = zlib.compress(pixels) if deflated else pixels
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflated else 1, 262: 2, 273: 200}
    tags |= {274: orientation, 277: 3, 278: height, 279: len(pixels)}
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    entries = (struct.pack(f"{order}HHII", tag, 4, 1, value) for tag, value in tags.items())
    return (start + b"".join(entries)).ljust(200, b"\0") + pixels


def claiming_size(kind, height, width):
    """A tiny file whose header claims a size."""
    data = bytearray(encode(picture(8, 8), kind, lossless=True))
    if kind == "PNG":
        data[8:33] = png_chunk(b"IHDR", struct.pack(">II", width, height) + data[24:29])
    elif kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    elif kind == "GIF":
        struct.pack_into("<HH", data, 6, width, height)
    elif kind == "BMP":
        struct.pack_into("<II", data, 18, width, height)
    else:
        struct.pack_into("<I", data, 21, width - 1 + (height - 1 << 14))
    return bytes(data)


def distance(one, other):
    return np.abs(np.asarray(one).astype(int) - np.asarray(other))
