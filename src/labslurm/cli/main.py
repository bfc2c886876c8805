"""The entry point. It imports next to nothing, so that Ctrl-C is quiet from the start."""

import atexit
import gc
import os
import signal
import sys

INTERRUPTED = 130


def main() -> None:
    # Most of a short command is importing, and the collector would go through those objects again and again.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # There is nothing to undo yet, and a library that is being imported may turn KeyboardInterrupt into another error.
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    from labslurm.cli.app import run

    try:
        signal.signal(signal.SIGINT, usual)
        run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except RuntimeError as error:
        # What one comes out as if it strikes inside a lock, or in Python 3.11 while a class is being made.
        if not isinstance(error.__context__, KeyboardInterrupt):
            raise
        sys.exit(INTERRUPTED)
