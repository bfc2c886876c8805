"""The full log of a run, on the administrator's machine."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from labslurm.config.redaction import without_secrets
from labslurm.facts.text import harmless

KEEP_DAYS = 30


class RunLog:
    def __init__(self, command: str, echo: Callable[[str], None] = lambda _: None) -> None:
        self._echo = echo
        folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "labslurm/logs"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in folder.glob("*.log"):
            if old.stat().st_mtime < time.time() - KEEP_DAYS * 86400:
                old.unlink(missing_ok=True)
        self.path = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{command}-{os.getpid()}.log"
        self.path.touch(mode=0o600)
        self._writing = threading.Lock()

    def write(self, text: str) -> None:
        # A full disk here must not stop a run halfway through its restarts.
        with (
            self._writing,
            contextlib.suppress(OSError),
            self.path.open("a", encoding="utf-8", errors="replace") as file,
        ):
            file.write(f"{time.strftime('%H:%M:%S')} {without_secrets(harmless(text)).strip()}\n")

    def trace(self, text: str) -> None:
        """Log a step of the run, which -v shows too."""
        self.write(text)
        self._echo(text.strip())
