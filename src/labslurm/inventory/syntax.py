"""What reading an inventory and editing it both need to know about its text."""

import io
import math
import re
import shlex

from labslurm.config.host_lists import MOST_HOSTS
from labslurm.config.text_file import lines_of
from labslurm.hostlist import LONGEST_NAME

ADDRESS_VARIABLES = ("ansible_host", "ansible_ssh_host")
INI_SECTION = re.compile(r"\s*\[\s*(?P<group>[^:\]\s]+)\s*(?::\s*(?P<kind>\w+)\s*)?\]\s*(?:[#;].*)?", re.DOTALL)
RANGE = re.compile(r"\[([0-9]{0,9}|[A-Za-z]):([0-9]{1,9}|[A-Za-z])(?::([0-9]{1,9}))?\]")
_LONGEST_HOST_LINE = 16_384
_IPV6_WITH_PORT = re.compile(r"\[([0-9A-Fa-f:.]+)\]:[0-9]+")


def is_encrypted(text: str) -> bool:
    return text.startswith("$ANSIBLE_VAULT;")


def is_comment(line: str) -> bool:
    """Blank lines count too."""
    return line.strip()[:1] in ("", "#", ";")


def is_yaml(text: str) -> bool:
    """By content, as inventories often have no extension."""
    first = next((line.strip() for line in lines_of(text) if not is_comment(line)), "")
    return bool(re.match(r"---|%YAML|\{|- |[^\s\[=]+ *:(\s|$)", first))


def host_line_words(line: str) -> list[str]:
    """An INI host line as its pattern and key=value words. Raises ValueError for an open quote or a huge line.

    A trailing `; comment` and spaces around `=` are accepted, although Ansible takes them only elsewhere in the file.
    """
    if len(line) > _LONGEST_HOST_LINE:
        raise ValueError(f"has a host line of more than {_LONGEST_HOST_LINE:,} characters")
    stream = io.StringIO(line)
    lexer = shlex.shlex(stream, posix=True)
    lexer.whitespace_split = True
    lexer.whitespace += "\u00a0\u3000"
    words: list[str] = []
    # Looking ahead, as a comment may hold an apostrophe that the lexer would take for a quote.
    while not line[stream.tell() :].lstrip().startswith(";") and (word := lexer.get_token()) is not None:
        unfinished = words[-1] if len(words) > 1 else ""
        follows_key = word.startswith("=") and re.fullmatch(r"\w+", unfinished)
        follows_sign = not re.match(r"\w+=", word) and re.fullmatch(r"\w+=", unfinished)
        if follows_key or follows_sign:
            words[-1] += word
        else:
            words.append(word)
    return words


def count_hosts(pattern: str) -> int:
    """How many hosts a pattern stands for, without expanding it. Raises ValueError for a range that is wrong."""
    if len(pattern) > LONGEST_NAME:
        raise ValueError(f"has a name of more than {LONGEST_NAME} characters")
    if re.search(r"\[[0-9]+[-,][0-9,-]+\]", pattern):
        raise ValueError("has a range in Slurm's notation; an inventory writes gpu[01-04] as gpu[01:04]")
    if re.search(r"[0-9]{10}[0-9:]*\]", pattern):
        raise ValueError(f"names more than {MOST_HOSTS:,} hosts")
    if _IPV6_WITH_PORT.fullmatch(pattern):
        return 1
    if re.search(r"[\[\]]", RANGE.sub("", pattern)):
        raise ValueError("has brackets that are neither a [group] on a line of its own nor a range like gpu[01:04]")
    return math.prod(len(range_steps(match)) for match in RANGE.finditer(pattern))


def range_steps(match: re.Match[str]) -> range:
    """The numbers of a range, or the code points of its letters."""
    first, last, step = match[1] or "0", match[2], int(match[3] or 1)
    if first.isdigit() != last.isdigit() or step == 0:
        raise ValueError(f"has a range that cannot be counted: {match[0]}")
    start, stop = (int(first), int(last)) if first.isdigit() else (ord(first), ord(last))
    if start > stop:
        raise ValueError(f"has a range that runs backwards: {match[0]}")
    return range(start, stop + 1, step)


def pattern_without(pattern: str, name: str) -> list[str] | None:
    """The patterns for all of a pattern's hosts but one. None if that host is not among them."""
    if ipv6 := _IPV6_WITH_PORT.fullmatch(pattern):
        return [] if ipv6[1] == name else None
    match = RANGE.search(pattern)
    if match is None:
        bare = re.sub(r":[0-9]+$", "", pattern) if pattern.count(":") == 1 else pattern
        return [] if bare == name else None
    head, tail = pattern[: match.start()], pattern[match.end() :]
    if not name.startswith(head) or count_hosts(match[0]) > MOST_HOSTS:
        return None
    steps = range_steps(match)
    for index, step in enumerate(steps):
        fixed = head + _spell(match, step)
        if name.startswith(fixed) and (rest := pattern_without(fixed + tail, name)) is not None:
            before = [head + _spell_range(match, steps[:index]) + tail] if steps[:index] else []
            after = [head + _spell_range(match, steps[index + 1 :]) + tail] if steps[index + 1 :] else []
            return [*before, *rest, *after]
    return None


def names_host(pattern: str, name: str) -> bool:
    return pattern_without(pattern, name) is not None


def with_descendants(group: str, links: list[tuple[str, str]]) -> set[str]:
    """Each link is a group and one of its children."""
    family = {group}
    while children := {child for parent, child in links if parent in family} - family:
        family |= children
    return family


def _spell(match: re.Match[str], step: int) -> str:
    if not match[2].isdigit():
        return chr(step)
    return str(step).zfill(len(match[1]) if match[1].startswith("0") else 0)


def _spell_range(match: re.Match[str], steps: range) -> str:
    if len(steps) == 1:
        return _spell(match, steps[0])
    stride = f":{steps.step}" if steps.step > 1 else ""
    return f"[{_spell(match, steps[0])}:{_spell(match, steps[-1])}{stride}]"
