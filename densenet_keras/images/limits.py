"""How large an image and a request may be."""

from typing import Any

from densenet_keras.errors import ImageError

# Above a 108-megapixel camera's photos, below the 179 megapixels where Pillow and TensorFlow stop.
MAX_PIXELS = 128_000_000
# JPEG's own limit. Resizing a still longer strip would take gigabytes, however thin it is.
MAX_SIDE = 65_535
# Each scan of a JPEG is a pass over the whole picture, and may take a few bytes. Encoders write
# about 10 for a progressive file.
MAX_SCANS = 64
MAX_IMAGES_PER_REQUEST = 256
# Some eighty 12-megapixel photos.
MAX_REQUEST_PIXELS = 1_000_000_000

TOO_LARGE = (
    f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels, or of {MAX_SIDE:,} pixels "
    "a side. Shrink it, or cut it into tiles."
)
TOO_MANY_SCANS = (
    f"The JPEG file has more than {MAX_SCANS} scans, which would take too long to decode. Save it "
    "again as an ordinary JPEG."
)
TOO_MANY_IMAGES = (
    f"A request may hold {MAX_IMAGES_PER_REQUEST} images at most. Send smaller batches."
)
TOO_MANY_PIXELS = (
    f"A request may hold {MAX_REQUEST_PIXELS // 10**6:,} megapixels at most. Send the images in "
    "smaller batches."
)


def is_too_large(height: Any, width: Any) -> Any:
    """For integers or int64 tensors."""
    return (height > MAX_SIDE) | (width > MAX_SIDE) | (height * width > MAX_PIXELS)


def require_allowed_size(height: int, width: int) -> None:
    if is_too_large(height, width):
        raise ImageError(f"{TOO_LARGE} It is {width:,} x {height:,}.")
