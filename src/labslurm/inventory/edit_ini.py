"""Edits to an INI inventory whose last line is ended."""

from collections.abc import Iterator
from dataclasses import dataclass

from labslurm.config.text_file import for_parsing, line_ending, lines_of
from labslurm.inventory import syntax


@dataclass(frozen=True)
class _Line:
    """A line that is not a comment. A section's heading has no words."""

    index: int
    group: str
    kind: str
    words: list[str]

    def names(self, host: str) -> bool:
        return self.kind == "hosts" and bool(self.words) and syntax.names_host(self.words[0], host)


def address_of(text: str, name: str) -> str | None:
    pairs = [word.partition("=") for line in _read(text) if line.names(name) for word in line.words[1:]]
    return next((value for key, _, value in reversed(pairs) if key in syntax.ADDRESS_VARIABLES), None)


def with_host(text: str, group: str, name: str, address: str | None) -> str:
    read = list(_read(text))
    links = [(line.group, line.words[0]) for line in read if line.kind == "children" and line.words]
    family = syntax.with_descendants(group, links)
    if address is None and any(line.group in family and line.names(name) for line in read):
        return text
    lines, ending = lines_of(text), line_ending(text)
    entry = name + (f" ansible_host={address}" if address else "") + ending
    section = [line for line in read if line.group == group and line.kind == "hosts"]
    if not section:
        return f"{text}{ending if lines and lines[-1].strip() else ''}[{group}]{ending}{entry}"
    last = lines[section[-1].index]
    lines.insert(section[-1].index + 1, last[: len(last) - len(last.lstrip())] + entry)
    return "".join(lines)


def without_host(text: str, name: str) -> str:
    lines = lines_of(text)
    for line in _read(text):
        if line.names(name):
            pieces = syntax.pattern_without(line.words[0], name) or []
            lines[line.index] = "".join(lines[line.index].replace(line.words[0], piece, 1) for piece in pieces)
    return "".join(lines)


def _read(text: str) -> Iterator[_Line]:
    group, kind = "ungrouped", "hosts"
    for index, line in enumerate(lines_of(for_parsing(text))):
        if section := syntax.INI_SECTION.fullmatch(line):
            group, kind = section["group"], (section["kind"] or "hosts").lower()
            yield _Line(index, group, kind, [])
        elif kind != "vars" and not syntax.is_comment(line):
            yield _Line(index, group, kind, syntax.host_line_words(line.strip()))
