import numpy as np


def waves(height, width):
    """A batch of one smooth image, for which other libraries' outputs are recorded."""
    rows, columns = np.mgrid[:height, :width]
    channels = [np.sin(rows / 7), np.cos(columns / 11), np.sin((rows + columns) / 23)]
    return np.round(127 + 120 * np.stack(channels, axis=-1)).astype(np.float32)[None]
