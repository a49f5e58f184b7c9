"""Read which way up a picture is from its EXIF or XMP metadata, in `FileBytes` operations."""

from densenet_keras.images.file_bytes import FileBytes, Value

_ORIENTATION_TAG = 0x0112
_LONG_TYPE = 4
_ENTRY_BYTES = 12
_MAX_ENTRIES = 512
_XMP_PROPERTY = b"tiff:Orientation"


def read_orientation(file: FileBytes, exif_at: Value, metadata_end: Value) -> Value:
    """The EXIF orientation, 1 to 8. XMP is heeded only when EXIF is silent, as in Pillow."""
    is_tagged, tagged = _from_exif(file, exif_at)
    stated = file.where(is_tagged, tagged, _from_xmp(file, metadata_end))
    return file.where((stated >= 1) & (stated <= 8), stated, 1)


def _from_exif(file: FileBytes, start: Value) -> tuple[Value, Value]:
    """Look through the first directory of the TIFF structure at `start`."""
    little = file.holds(start, b"II*\0")
    is_tiff = little | file.holds(start, b"MM\0*")
    directory = start + file.number(start + 4, 4, little)
    end = directory + 2 + _ENTRY_BYTES * file.where(is_tiff, file.number(directory, 2, little), 0)
    (entry,) = file.walk(
        lambda at: (at < end) & (file.number(at, 2, little) != _ORIENTATION_TAG),
        lambda at: (at + _ENTRY_BYTES,),
        (directory + 2,),
        _MAX_ENTRIES,
    )
    is_tagged = (entry < end) & (file.number(entry, 2, little) == _ORIENTATION_TAG)
    # The standard asks for two bytes, but some phones write four.
    is_long = file.number(entry + 2, 2, little) == _LONG_TYPE
    value = entry + 8
    return is_tagged, file.where(
        is_long, file.number(value, 4, little), file.number(value, 2, little)
    )


def _from_xmp(file: FileBytes, stop: Value) -> Value:
    """The digit follows either `="`, in an attribute, or `>`, in an element."""
    after = file.find(_XMP_PROPERTY, 0, stop) + len(_XMP_PROPERTY)
    return file.number(after + file.where(file.holds(after, b">"), 1, 2), 1) - ord("0")
