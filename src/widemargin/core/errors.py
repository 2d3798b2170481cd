"""The errors that a user's input can cause. Each message names the cause and the place."""


class InputError(ValueError):
    """Data, a file or a parameter that cannot be used. Commands show it with no traceback."""


class NotSeparableError(InputError):
    """A hard margin was asked for, but no boundary separates the classes."""


class ClusterError(RuntimeError):
    """A Dask cluster lost data or workers that a fit cannot do without."""


class DeviceError(InputError):
    """The GPU that was asked for cannot be used, or has too little memory."""


def quoted(text: object) -> str:
    """A user's text for a message: short, and with control characters spelt out."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:39] + "…")
