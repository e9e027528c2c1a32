"""The errors of this package."""


class TaskError(ValueError):
    """A task or a file cannot be used. The message names the cause and the place."""


class UnusableError(TaskError):
    """One prompt cannot be used. The rest go on."""
