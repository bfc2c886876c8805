"""What `lab` tells a user in place of a traceback."""


class LabError(Exception):
    exit_code = 1

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause)
        self.cause, self.next_step = cause, next_step


class UsageError(LabError):
    """Bad input, with nothing submitted."""

    exit_code = 2


class SlurmError(LabError):
    """One of Slurm's commands failed, or did not answer."""
