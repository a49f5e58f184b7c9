"""Silencing TensorFlow's start-up messages."""

import faulthandler
import logging
import os
import sys


def silence_native_output() -> None:
    """Keep stderr for Python, and discard what C++ libraries write to it.

    Some of TensorFlow's messages come before it reads TF_CPP_MIN_LOG_LEVEL. Its errors still
    arrive as exceptions, and a crash still prints where it happened.
    """
    sys.stderr.flush()
    own_stderr = os.dup(2)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    sys.stderr = os.fdopen(own_stderr, "w", 1, sys.stderr.encoding, "backslashreplace")
    faulthandler.enable(all_threads=False)
    for name in ("tensorflow", "absl", "huggingface_hub"):
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.ERROR)
