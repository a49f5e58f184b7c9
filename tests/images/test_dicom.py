import io
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from densenet_keras.errors import ImageError
from densenet_keras.images import named_images, read_pixels, servable_bytes, upright_size
from densenet_keras.images.dicom import patient_of
from tests.images.samples import distance, encode, picture

SHIPPED = Path(pydicom.__file__).parent / "data" / "test_files"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def scan(row, kind="MONOCHROME2", **fields):
    """A DICOM file of one row of signed samples."""
    dataset = item(SOPClassUID=uid.CTImageStorage, SOPInstanceUID="1.2", **fields)
    dataset.set_pixel_data(np.array([row], np.int16), kind, 16)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def shades(data):
    return read_pixels(data)[0, :, 0].tolist()


def test_samples_are_rescaled_then_windowed():
    stored, expected = [0, 432, 532, 632, 2000], [0, 0, 128, 255, 255]
    scale = {"RescaleSlope": 2, "RescaleIntercept": -1024}
    window = {"WindowCenter": [40, -600], "WindowWidth": [400, 1500]}
    assert shades(scan(stored, **scale, **window)) == expected
    groups = item(
        PixelValueTransformationSequence=[item(**scale)], FrameVOILUTSequence=[item(**window)]
    )
    assert shades(scan(stored, SharedFunctionalGroupsSequence=[groups])) == expected


@pytest.mark.parametrize("fields", [{}, {"PresentationLUTShape": "INVERSE"}])
def test_monochrome1_is_inverted_once_and_after_the_window(fields):
    data = scan([0, 100, 150, 900], "MONOCHROME1", WindowCenter=100, WindowWidth=200, **fields)
    assert shades(data) == [255, 127, 63, 0]


def test_a_look_up_table_is_applied():
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [3, 10, 12])
    table.add_new("LUTData", "US", [0, 819, 4095])
    assert shades(scan([-5, 10, 11, 12, 99], VOILUTSequence=[table])) == [0, 0, 51, 255, 255]


@pytest.mark.parametrize("blank", [{}, dict.fromkeys(["WindowCenter", "WindowWidth"])])
def test_with_no_window_the_samples_are_stretched(blank):
    assert shades(scan([-100, 0, 400], **blank)) == [0, 51, 255]


def test_padding_is_left_out_of_the_stretch():
    assert shades(scan([-2000, 100, 200, 600], PixelPaddingValue=-2000)) == [0, 0, 51, 255]


@pytest.mark.parametrize("form", ["RLE", "bigendian", "implicit", "jp2klossless", "padded"])
def test_every_lossless_form_gives_the_same_picture(form):
    expected = read_pixels(SHIPPED / "MR_small.dcm")
    assert np.array_equal(read_pixels(SHIPPED / f"MR_small_{form}.dcm"), expected)


@pytest.mark.parametrize("form", ["rle_16bit", "rle_32bit", "rle_2frame", "jpeg_dcmtk"])
def test_colour_of_any_depth_and_colour_space_becomes_rgb(form):
    expected = pydicom.dcmread(SHIPPED / "SC_rgb_rle.dcm").pixel_array
    assert distance(read_pixels(SHIPPED / f"SC_rgb_{form}.dcm"), expected).mean() < 2


def test_each_file_that_pydicom_ships_is_read_or_refused_with_a_reason():
    read = set()
    for path in SHIPPED.glob("*.dcm"):
        try:
            pixels = read_pixels(path)
        except ImageError:
            continue
        assert upright_size(path) == pixels.shape[:2] and np.ptp(pixels) > 0, path
        assert np.array_equal(read_pixels(servable_bytes(path.read_bytes())), pixels), path
        read.add(path.stem)
    assert {"CT_small", "examples_palette", "examples_ybr_color", "image_dfl", "rtdose"} <= read
    assert len(read) >= 45


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("MR_small_jpeg_ls_lossless", "JPEG-LS.*pip install pyjpegls"),
        ("SC_rgb_jpeg_gdcm", "JPEG Lossless.*pip install pylibjpeg pylibjpeg-libjpeg"),
        ("JPGExtended", "JPEG Extended.*pip install pylibjpeg pylibjpeg-libjpeg"),
        ("GDCMJ2K_TextGBR", "JPEG 2000.*pip install pylibjpeg pylibjpeg-openjpeg"),
        ("rtplan", "holds no image"),
        ("MR_truncated", "truncated"),
    ],
)
def test_refusals_name_the_cause_or_the_package(name, message):
    with pytest.raises(ImageError, match=message):
        read_pixels(SHIPPED / f"{name}.dcm")


def test_files_are_found_by_content_and_an_index_is_not_an_image(tmp_path):
    (tmp_path / "IM0001").write_bytes((SHIPPED / "CT_small.dcm").read_bytes())
    (tmp_path / "DICOMDIR").write_bytes((SHIPPED / "dicomdirtests/DICOMDIR").read_bytes())
    bare = pydicom.dcmread(SHIPPED / "MR_small_implicit.dcm")
    bare.preamble = None
    del bare.file_meta
    bare.save_as(tmp_path / "1.2.840.7")
    assert [Path(name).name for name, _ in named_images(tmp_path)] == ["1.2.840.7", "IM0001"]
    assert np.array_equal(
        read_pixels(tmp_path / "1.2.840.7"), read_pixels(SHIPPED / "MR_small.dcm")
    )


def test_a_jpeg_is_never_taken_for_dicom():
    data = encode(picture(), "JPEG", comment=b"DICM" * 100)
    assert data[128:132] == b"DICM" and servable_bytes(data) == data


def test_only_the_patient_id_leaves_the_header():
    data = scan([0, 9], PatientID=" P-17 ", PatientName="Private^Name")
    assert patient_of(data) == "P-17"
    assert b"P-17" not in servable_bytes(data) and b"Private" not in servable_bytes(data)
    assert patient_of(SHIPPED / "CT_small.dcm") == "1CT1"
    for other in (scan([0], PatientID=""), data[:150], encode(picture(), "PNG"), "none", picture()):
        assert patient_of(other) is None
