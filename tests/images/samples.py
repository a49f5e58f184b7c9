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
