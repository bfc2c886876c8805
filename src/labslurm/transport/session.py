"""One OpenSSH connection to a host, with the agent running as root at its far end."""

import base64
import contextlib
import itertools
import json
import os
import shlex
import subprocess
import threading
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, cast

from labslurm.catalog.bundle import AGENT
from labslurm.errors import LabslurmError
from labslurm.facts.output import Output
from labslurm.inventory.model import Connection
from labslurm.transport.log import RunLog
from labslurm.transport.openssh import ConnectError, explain_failure, ssh_command, ssh_environment

READY = "labslurm-ready"
GOODBYE = b'{"gone": '
SUDO_PROMPT = "labslurm-sudo-prompt"
LOGIN_SECONDS = 45
ANSWER_SECONDS = 120
HEARTBEAT_SECONDS = 5
ANSWER_LIMIT = 512 * 2**20
# One line without quotes or exclamation marks, so that it passes through any login shell.
BOOTSTRAP = f'import sys,json;print("\\n{READY}",flush=True);exec(json.loads(sys.stdin.buffer.readline()))'
LOADER = """
import sys, types
package = sys.modules["agent"] = types.ModuleType("agent")
package.__path__ = []
for name, source in {sources!r}:
    module = sys.modules["agent." + name] = types.ModuleType("agent." + name)
    module.__package__ = "agent"
    exec(compile(source, name, "exec"), module.__dict__)
    setattr(package, name, module)
package.serve.serve({marker!r})
"""
AGENT_MODULES = (
    "commands",
    "files",
    "known_texts",
    "disks",
    "network",
    "probe",
    "sources",
    "lock",
    "task_shell",
    "disconnect",
    "serve",
)


@cache
def _agent(run_marker: str) -> bytes:
    sources = [(name, (AGENT / f"{name}.py").read_text("utf-8")) for name in AGENT_MODULES]
    return json.dumps(LOADER.format(sources=sources, marker=run_marker)).encode() + b"\n"


def _start_script(connection: Connection) -> str:
    python = shlex.join([connection.python or "python3", "-I", "-c", BOOTSTRAP])
    python += ' "$(id -un)" "$SSH_CONNECTION"'
    asking = "-n" if connection.become_password is None else f"-S -p {SUDO_PROMPT}"
    sudo = shlex.quote(connection.become_exe)
    start = f'if [ "$(id -u)" = 0 ]; then exec {python}; else exec {sudo} {asking} {python}; fi'
    # sudo's refusals are recognised by their English words.
    return f"cd /; export LC_ALL=C.UTF-8 LANGUAGE=; {start}"


class Session:
    """Calls may come from several threads. Ansible's tasks are calls too, so nothing outlives it."""

    def __init__(self, name: str, connection: Connection, socket: Path, run_marker: str, log: RunLog) -> None:
        self.name, self.connection, self.socket, self._log = name, connection, socket, log
        self._ids = itertools.count(1)
        self._waiting: dict[int, Future[dict[str, Any]]] = {0: Future()}
        self._sending = threading.Lock()
        self._stderr = b""
        self.given_up: LabslurmError | None = None
        self.failed_cleanups: list[str] = []
        self._ended = threading.Event()
        argv = ["sh", "-c", _start_script(connection)]
        if not connection.local:
            sharing = ("-T", "-oControlMaster=yes", f"-oControlPath={socket}", "-oControlPersist=no")
            argv = [*ssh_command(connection, *sharing), shlex.join(argv)]
        try:
            # A session of its own keeps Ctrl-C from ending the connection before the host has tidied up.
            self._process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=ssh_environment(connection),
                start_new_session=True,
            )
        except FileNotFoundError:
            raise LabslurmError(f"{argv[0]} is not installed here", "Install openssh-client.") from None
        self._stdin = cast(IO[bytes], self._process.stdin)
        self._errors = threading.Thread(target=self._read_errors, daemon=True)
        self._errors.start()
        greeting = self._waiting[0]
        threading.Thread(target=self._read_answers, args=(run_marker,), daemon=True).start()
        try:
            hello = greeting.result(connection.timeout + LOGIN_SECONDS)["result"]
        except TimeoutError:
            self._process.kill()
            raise ConnectError(
                "login",
                f"the login has hung for {connection.timeout + LOGIN_SECONDS} s",
                "Look on it for a hung mount, such as the SSH account's home, or a shell profile that waits for input.",
            ) from None
        self.python: str = hello["python"]
        self.hostname: str = hello["hostname"].partition(".")[0]
        self.user: str = hello["arguments"][0]
        self.ssh_connection: str = hello["arguments"][1]
        threading.Thread(target=self._beat, daemon=True).start()

    @property
    def alive(self) -> bool:
        return not self._ended.is_set()

    def call(self, action: str, seconds: float | None = ANSWER_SECONDS, /, **arguments: Any) -> Any:
        number = next(self._ids)
        future = self._waiting[number] = Future()
        if not self.alive:
            raise self.lost()
        self._send(json.dumps({"id": number, "action": action, "arguments": arguments}).encode() + b"\n")
        try:
            answer = future.result(seconds)
        except ConnectError:
            raise self.lost() from None
        except TimeoutError:
            raise LabslurmError(
                f"{self.name}: no answer to `{action}` in {seconds:.0f} s", "Look on it for a hung mount or disk."
            ) from None
        if "error" in answer:
            raise LabslurmError(f"{self.name}: {action} failed: {answer['error']}", "Fix that, then run this again.")
        return answer["result"]

    def run(self, *argv: str, timeout: float = 30, stdin: str = "", user: str | None = None) -> Output:
        output = Output(**self.call("run", timeout + 30, argv=argv, timeout=timeout, stdin=stdin, user=user))
        self._log.trace(f"{self.name}$ {shlex.join(argv)} -> {output.code}\n{output.stderr}")
        return output

    def check_output(self, *argv: str, timeout: float = 30) -> str:
        output = self.run(*argv, timeout=timeout)
        if not output.ok:
            raise LabslurmError(
                f"{self.name}: `{shlex.join(argv)}` failed", "Fix that, then run this again.", output.last_lines()
            )
        return output.stdout

    def read(self, path: str) -> bytes | None:
        content = self.call("read", 600, path=path)
        return None if content is None else base64.b64decode(content)

    def write(self, path: str, content: bytes) -> None:
        self.call("write", 600, path=path, content=base64.b64encode(content).decode())

    def on_disconnect(self, name: str, *argvs: list[str]) -> None:
        """Have the host run these commands if the connection ends. Without commands, do nothing after all."""
        self.call("on_disconnect", name=name, argvs=argvs)

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._stdin.close()

    def give_up(self, why: LabslurmError) -> None:
        """End the work on this host. Later calls fail for that reason."""
        self.given_up = why
        self.hang_up()

    def wait_closed(self, seconds: float) -> None:
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._ended.wait(1)

    def lost(self) -> ConnectError:
        if why := self.given_up:
            return ConnectError("unreachable", why.cause, why.remedy)
        return ConnectError(
            "unreachable", f"{self.name}: the connection was lost", "Once it is back, run the same command again."
        )

    def _beat(self) -> None:
        """A thread for each host, since a write to one that has stopped reading blocks."""
        while not self._ended.wait(HEARTBEAT_SECONDS):
            self._send(b"\n")

    def _send(self, data: bytes) -> None:
        # A broken pipe is reported by the reader, which sees the connection end.
        with self._sending, contextlib.suppress(OSError, ValueError):
            self._stdin.write(data)
            self._stdin.flush()

    def _read_errors(self) -> None:
        answered = False
        with cast(IO[bytes], self._process.stderr) as stream:
            while chunk := os.read(stream.fileno(), 4096):
                self._stderr = (self._stderr + chunk)[-65536:]
                if SUDO_PROMPT.encode() in self._stderr:
                    self._stderr = self._stderr.replace(SUDO_PROMPT.encode(), b"")
                    if answered:
                        self.hang_up()
                    else:
                        self._send(f"{self.connection.become_password}\n".encode())
                    answered = True

    def _read_answers(self, run_marker: str) -> None:
        with cast(IO[bytes], self._process.stdout) as stream:
            # Whatever a shell profile prints comes before the ready line, and is passed over.
            if any(line.strip() == READY.encode() for line in iter(partial(stream.readline, 2**16), b"")):
                self._send(_agent(run_marker))
            for line in iter(partial(stream.readline, ANSWER_LIMIT), b""):
                if line.startswith(GOODBYE) or len(line) == ANSWER_LIMIT:
                    with contextlib.suppress(ValueError, KeyError, TypeError):
                        self.failed_cleanups = [str(failure) for failure in json.loads(line)["gone"]]
                    # A local one is root's, and ends by itself.
                    with contextlib.suppress(PermissionError):
                        self._process.terminate()
                    break
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    answer = json.loads(line)
                    self._waiting.pop(answer["id"]).set_result(answer)
        self._ended.set()
        self._errors.join(2)
        stderr = self._stderr.decode(errors="replace")
        if stderr:
            self._log.write(f"{self.name}: ssh said: {stderr}")
        for future in list(self._waiting.values()):
            future.set_exception(explain_failure(self.connection, stderr))
