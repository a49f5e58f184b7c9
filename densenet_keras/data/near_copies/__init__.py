"""Find mirrored, cropped, re-saved and rotated copies, and frames of one video, by their content.

`search` proposes a few partners for each picture, `alignment` measures how much each pair differs,
and `families` decides which pairs are copies. `hashes` is the part that a model can carry.
"""

from densenet_keras.data.near_copies.families import (
    Families,
    find_families,
    find_originals,
    original_name,
)

__all__ = ["Families", "find_families", "find_originals", "original_name"]
