"""Show a DICOM file as a viewer does, through pydicom.

Of the header, only the patient's id leaves this module, and only through `patient_of`.
"""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from PIL import Image

from densenet_keras.errors import ImageError
from densenet_keras.images.colour import stretched
from densenet_keras.images.header import is_graph_format
from densenet_keras.images.limits import require_allowed_size

if TYPE_CHECKING:
    from pydicom import Dataset

_PREAMBLE_BYTES = 128
# Old files have no preamble, and start at once with a tag of group 2 or 8.
_BARE_STARTS = (b"\x02\0\0\0", b"\x02\0\x01\0", *(b"\x08\0%c\0" % tag for tag in (0, 5, 8, 0x16)))
_PIXEL_FIELDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def is_dicom(file: BinaryIO) -> bool:
    """Whether an open file starts as DICOM does. It is left at its start."""
    file.seek(0)
    start = file.read(_PREAMBLE_BYTES + 4)
    file.seek(0)
    # A server accepts a file by its first bytes, so a JPEG must never be taken for DICOM.
    is_marked = start[_PREAMBLE_BYTES:] == b"DICM" and not is_graph_format(start)
    return is_marked or start.startswith(_BARE_STARTS)


def patient_of(source: Any) -> str | None:
    """The patient id in a DICOM file, given by its path or its bytes.

    None for a blank id, for any other kind of image, and for a file that cannot be read.
    """
    if not isinstance(source, str | os.PathLike | bytes):
        return None
    with (
        suppress(Exception),  # Reading the pixels reports what is wrong with the file.
        io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file,
    ):
        if is_dicom(file):
            return str(_fields(file, "PatientID").get("PatientID") or "").strip() or None
    return None


def size_of(file: BinaryIO) -> tuple[int, int]:
    """The height and width, from the header alone."""
    return _size(_fields(file, "Rows", "Columns"))


def picture_in(file: BinaryIO) -> Image.Image:
    """The first frame, in mode L or RGB."""
    import pydicom

    dataset = pydicom.dcmread(file, force=True)
    require_allowed_size(*_size(dataset))
    samples = _first_frame(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = pydicom.pixels.apply_color_lut(samples, dataset)[..., :3]
        return Image.fromarray(_to_bytes(colours, 8 * colours.itemsize))
    if samples.ndim == 3:
        return Image.fromarray(_to_bytes(samples, dataset.BitsStored))
    grey = _shades(samples, dataset)
    is_negative = (
        dataset.PhotometricInterpretation == "MONOCHROME1"
        or dataset.get("PresentationLUTShape") == "INVERSE"
    )
    return Image.fromarray(255 - grey if is_negative else grey)


def _fields(file: BinaryIO, *names: str) -> Dataset:
    import pydicom

    return pydicom.dcmread(file, force=True, stop_before_pixels=True, specific_tags=list(names))


def _size(dataset: Dataset) -> tuple[int, int]:
    if not (dataset.get("Rows") and dataset.get("Columns")):
        raise ImageError(
            "The DICOM file holds no image: it is a report, a plan or an index, or it is cut "
            "short. Leave it out, or copy it again."
        )
    return dataset.Rows, dataset.Columns


def _first_frame(dataset: Dataset) -> np.ndarray:
    """The stored samples, with colour converted to RGB."""
    from pydicom import pixels, uid

    if not any(field in dataset for field in _PIXEL_FIELDS):
        raise ImageError("The DICOM file has a header but no pixels. Copy or export it again.")
    if not dataset.file_meta.get("TransferSyntaxUID"):
        is_implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        )
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        decoder = pixels.get_decoder(syntax)
    except NotImplementedError:
        raise ImageError(
            f"The DICOM file is compressed as {syntax.name}, which pydicom cannot read. Export "
            "it uncompressed."
        ) from None
    try:
        return pixels.pixel_array(dataset, index=0)
    except RuntimeError as error:
        # Pillow reads only the commoner kinds of JPEG and JPEG 2000.
        if not syntax.is_compressed or set(decoder.available_plugins) - {"pillow"}:
            raise
        if syntax in uid.JPEGLSTransferSyntaxes:
            package = "pyjpegls"
        elif syntax in uid.JPEG2000TransferSyntaxes:
            package = "pylibjpeg pylibjpeg-openjpeg"
        else:
            package = "pylibjpeg pylibjpeg-libjpeg"
        raise ImageError(
            f"The DICOM file is compressed as {syntax.name}, and no installed package can decode "
            f"it. Run: pip install {package}"
        ) from error


def _shades(samples: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Window each distinct sample once, which spares an X-ray several copies in float64."""
    if samples.itemsize != 2:
        return _windowed(samples, dataset)
    codes, occurs, table = samples.view(np.uint16), np.zeros(2**16, bool), np.zeros(2**16, np.uint8)
    occurs[codes] = True
    distinct = np.flatnonzero(occurs).astype(np.uint16).view(samples.dtype)
    table[occurs] = _windowed(distinct, dataset)
    return table[codes]


def _windowed(samples: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Rescale grey samples, then apply the file's look-up table or its first window."""
    from pydicom import Dataset, pixels

    scale = _holder_of("PixelValueTransformationSequence", dataset)
    is_scaled = None not in (scale.get("RescaleSlope"), scale.get("RescaleIntercept"))
    has_table = bool(scale.get("ModalityLUTSequence"))
    values = pixels.apply_modality_lut(samples, scale) if is_scaled or has_table else samples
    view = _holder_of("FrameVOILUTSequence", dataset)
    if view.get("VOILUTSequence"):
        looked_up = pixels.apply_voi(values.round().astype(np.int64), view)
        return _to_bytes(looked_up, view.VOILUTSequence[0].LUTDescriptor[2])
    if view.get("WindowCenter") is not None and np.ravel(view.get("WindowWidth") or 0)[0] > 0:
        # pydicom windows into the range of the stored samples, so tell it that they are bytes.
        window = Dataset()
        window.PhotometricInterpretation = "MONOCHROME2"
        window.BitsStored, window.PixelRepresentation = 8, 0
        window.add(view["WindowCenter"])
        window.add(view["WindowWidth"])
        is_narrow = np.ravel(view.WindowWidth)[0] < 1  # Which the default function forbids.
        function = view.get("VOILUTFunction") or ("LINEAR_EXACT" if is_narrow else "LINEAR")
        window.VOILUTFunction = function
        return pixels.apply_windowing(values, window).round().astype(np.uint8)
    if samples.dtype == np.uint8 and dataset.BitsStored == 8 and np.array_equal(values, samples):
        return samples
    # The padding around a scan has a value far outside the picture's own.
    is_picture = samples != dataset.get("PixelPaddingValue")
    return stretched(np.where(is_picture, values, values[is_picture].min(initial=values.max())))


def _holder_of(group: str, dataset: Dataset) -> Dataset:
    """Multi-frame files keep their rescaling and window in groups, and others at the top."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if dataset.get(groups) and dataset[groups][0].get(group):
            return dataset[groups][0][group][0]
    return dataset


def _to_bytes(samples: np.ndarray, bits: int) -> np.ndarray:
    return (samples * (255 / (2**bits - 1))).round().clip(0, 255).astype(np.uint8)
