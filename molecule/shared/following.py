"""Following a command through its phases by what it prints under -v, and stopping time at a chosen moment."""

import os
import re
import select
import signal
import threading
import time
from collections import Counter

PATIENCE_SECONDS = 1200


class Followed:
    """A command that is running. A phase that comes a second time is called `TITLE (2)`."""

    def __init__(self, lab, *arguments):
        self.process = lab.spawn(*arguments, "-v", PYTHONUNBUFFERED="1")
        self.lines, self.begun, self.phase = [], [], None
        self._titles, self._unread, self._ended = Counter(), b"", False
        self._deadline = time.monotonic() + PATIENCE_SECONDS

    @property
    def output(self):
        return "\n".join(self.lines)

    def pause_in(self, phase, moment=""):
        """Freeze it once the phase has printed `moment`, or that function is true. False if it got past the phase."""
        # A phase can be over in milliseconds, so this thread must not wait its turn for a core.
        thread = threading.get_native_id()
        usual = os.getpriority(os.PRIO_PROCESS, thread)
        os.setpriority(os.PRIO_PROCESS, thread, -20)
        try:
            return self._pause_in(phase, moment)
        finally:
            os.setpriority(os.PRIO_PROCESS, thread, usual)

    def _pause_in(self, phase, moment):
        while phase not in self.begun:
            assert self._read(), f"it never got to {phase}:\n{self.output}"
        start = max(number for number, line in enumerate(self.lines) if line.startswith("begin "))
        come = moment if callable(moment) else lambda: re.search(moment, "\n".join(self.lines[start:]), re.MULTILINE)
        while self.phase == phase and not come():
            self._read(0.02)
        self.process.send_signal(signal.SIGSTOP)
        while self._read(0) and select.select([self.process.stdout], [], [], 0)[0]:
            pass
        if self.phase != phase:
            self.go_on()
        return self.phase == phase

    def go_on(self):
        self.process.send_signal(signal.SIGCONT)

    def wait(self):
        self.go_on()
        while self._read():
            pass
        self.process.stdout.close()
        assert "\nTraceback" not in self.output, self.output
        return self.process.wait()

    def _read(self, seconds=1):
        """False once there is no more."""
        if time.monotonic() > self._deadline:
            self.process.kill()
            raise AssertionError(f"it hangs:\n{self.output}")
        if select.select([self.process.stdout], [], [], seconds)[0]:
            chunk = os.read(self.process.stdout.fileno(), 2**16)
            self._ended = not chunk
            *whole, self._unread = (self._unread + chunk).split(b"\n")
            for line in whole:
                self._note(line.decode(errors="replace"))
        if self._ended:
            self.phase = None
        return not self._ended

    def _note(self, line):
        self.lines.append(line)
        if line.startswith("begin "):
            title = line.removeprefix("begin ")
            self._titles[title] += 1
            self.phase = title if self._titles[title] == 1 else f"{title} ({self._titles[title]})"
            self.begun.append(self.phase)
        elif re.match(r"(ok  |FAIL|stop) \w.* s\)$", line):
            self.phase = None
