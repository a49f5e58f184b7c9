"""Fine-tune a DenseNet on your own images and serve it.

`__init__.pyi` lists the public names. Each is imported on first use, so that the command line and
the client start without TensorFlow.
"""

import os

import lazy_loader

__version__ = "0.3.0"

# TensorFlow would otherwise take all of a GPU's memory, and leave none for the next command.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
