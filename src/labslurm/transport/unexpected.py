"""Giving an exception that nobody expected the same handling as any other failure."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from labslurm.errors import LabslurmError
from labslurm.transport.log import RunLog


@contextmanager
def unexpected_errors(log: RunLog) -> Iterator[None]:
    """Raise each as a LabslurmError. Ctrl-C passes: it stops the run, which the next one finishes."""
    try:
        yield
    except LabslurmError:
        raise
    except OSError as error:
        log.write(traceback.format_exc())
        raise LabslurmError(f"on this machine: {error}", "Fix that, then run the same command again.") from error
    except Exception as error:
        log.write(traceback.format_exc())
        # One that strikes inside a library, as between the two halves of a lock, can come out as another error.
        if isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from error
        cause = f"internal error: {type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        raise LabslurmError(cause, "Run the same command again. If it recurs, report it with the log.") from error
