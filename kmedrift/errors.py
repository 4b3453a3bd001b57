"""The errors kmedrift raises. Each message is one line that names the cause, without credentials or data rows."""


class KmedriftError(Exception):
    """Base class of every error that bad input or configuration causes."""


class InputError(KmedriftError, ValueError):
    """The data cannot be read or tested as it is."""


class ConfigurationError(KmedriftError, ValueError):
    """An argument or a monitor definition is wrong."""


class StoreError(KmedriftError):
    """The SQL store cannot be opened, read or written."""


def cause_of(error: BaseException) -> str:
    """Fit to store and print. Another library's message may quote a password or a row."""
    return str(error) if isinstance(error, KmedriftError) else f"the run failed with {type(error).__name__}"
