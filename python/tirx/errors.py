"""What tirx raises."""


class Error(Exception):
    """The base of the others."""


class CompileError(Error):
    """A program or an option was refused. The text holds the diagnostics, with their locations."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument has the wrong type, shape or device. Nothing was launched."""


class LaunchError(Error, RuntimeError):
    """The driver failed, or the simulator found a race, a deadlock or a bad access."""


class CompileWarning(UserWarning):
    """The diagnostics of a compilation that succeeded, such as a spill."""
