"""The exceptions that users see. Each message names the cause and the remedy."""


class DenseNetKerasError(Exception):
    """A failure with a message that needs no traceback. The CLI exits with status 1."""


class InputError(DenseNetKerasError, ValueError):
    """A mistake in the user's input. The CLI exits with status 2."""


class ImageError(InputError):
    """One image cannot be used; its neighbours can."""


class ServerError(DenseNetKerasError):
    """A model server could not be reached, or failed."""


class TrainingError(DenseNetKerasError):
    """Training had to stop."""
