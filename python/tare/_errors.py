"""The exceptions of tare/error.hpp, which the extension raises by these names."""


class Error(Exception):
    """The base of Tare's exceptions."""


class InvalidInput(Error, ValueError):
    """An option, an array, a column or a file is wrong."""


class InvalidType(InvalidInput, TypeError):
    """A keyword is unknown, or an argument is of the wrong type."""


class Infeasible(Error, ValueError):
    """No weights can meet the constraints."""


class Diverged(Error, ArithmeticError):
    """Training produced numbers that are not finite."""


class OutOfMemory(Error, MemoryError):
    """The device, or the memory limit, has no room."""


class DeviceError(Error, RuntimeError):
    """A GPU that was asked for is unusable, or a call to it failed."""


class IoError(Error, OSError):
    """The system failed a read or a write. Existing files are unchanged."""


class Cancelled(Error):
    """The progress callback returned False."""


class TareWarning(UserWarning):
    """Something to know before using a result."""


# Tracebacks then have the public names.
for _kind in (Error, *Error.__subclasses__(), TareWarning):
    _kind.__module__ = "tare"
