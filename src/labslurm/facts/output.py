"""What a command printed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Output:
    code: int | None  # None: it ran past its time limit
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    def last_lines(self, count: int = 6) -> tuple[str, ...]:
        lines = [line for line in (self.stderr or self.stdout).splitlines() if line.strip()]
        if self.code is None:
            lines.append("(stopped at its time limit)")
        return tuple(lines[-count:])
