"""An inventory's text to hosts and groups."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.inventory.manager import InventoryManager
from ansible.plugins.inventory import ini as ini_plugin
from ansible.plugins.inventory import yaml as yaml_plugin

from labslurm.config import yaml_tree
from labslurm.config.host_lists import MOST_HOSTS
from labslurm.config.text_file import for_parsing, lines_of, place
from labslurm.errors import InputError
from labslurm.inventory import syntax
from labslurm.inventory.indents import check_indentation
from labslurm.inventory.membership import Listing
from labslurm.inventory.via_ansible.files import Files
from labslurm.inventory.via_ansible.limits import LimitedData, Refusal

_INI_REMEDY = "Write `[group]` lines, each followed by hosts such as `gpu[01:04] ansible_user=admin`."
_YAML_REMEDY = "Give each group `hosts:`, `children:` or `vars:`, and write each host as `name:`."
# Ansible's complaints quote the line, which may hold a password, so we use our own words for them.
_COMPLAINTS = {
    "Expected key=value host": "has a word after the host that is not key=value; each host needs its own line",
    "Expected key=value": "is in a [group:vars] section but is not key=value",
    "Expected group name": "is in a [group:children] section but is not one group's name",
    "No closing quotation": "has a quote that is not closed",
    "No escaped character": "ends in a backslash, but a line cannot be continued",
    "Invalid section entry": "is not a section that Ansible knows; a group's name has no spaces",
    "has unknown type": "is not a section that Ansible knows: [group], [group:vars] or [group:children]",
    "ending in ':'": "has a host that ends in a colon but has no port",
    "normally a sign this is a YAML": "mixes YAML into an INI file",
    "equal-length": "has a range whose ends are padded differently; write it like gpu[01:12]",
    "expected dictionary": "has a host whose variables are not `key: value` lines",
    "must be a string": "has a host name that YAML reads as a number or a truth value; put it in quotes",
    "Invalid host name supplied": "has a host name that YAML reads as a number or a truth value; put it in quotes",
    "Plugin configuration": "configures an inventory plugin; save `ansible-inventory --list --yaml` to a file instead",
    "invalid structure": "is not a mapping of groups",
}
_SAFE_TO_QUOTE = re.compile(r"has a host line of|undefined group|recursive dependency|to itself|requires a dictionary")


class _Parser:
    """What we add to both of Ansible's parsers: line numbers, and a limit on ranges."""

    inventory: Any

    def __init__(self) -> None:
        super().__init__()
        self.line: int | None = None
        self.host_lines: dict[str, int | None] = {}

    def set_options(self, *_: object, **__: object) -> None:
        """There are none to set: the parsers' one option is about file extensions."""

    def _expand_hostpattern(self, pattern: str) -> Any:
        try:
            count = syntax.count_hosts(pattern)
        except ValueError as error:
            raise Refusal(str(error)) from None
        self.inventory.mentions += count
        if count > MOST_HOSTS or self.inventory.mentions > 5 * MOST_HOSTS:
            raise Refusal(f"names more than {MOST_HOSTS:,} hosts")
        return super()._expand_hostpattern(pattern)  # type: ignore[misc]

    def _populate_host_vars(self, hosts: list[str], variables: Any, group: str, port: int | None) -> None:
        if not isinstance(variables, Mapping):
            raise Refusal(_COMPLAINTS["expected dictionary"])
        self.inventory.count(len(hosts) * len(variables))
        for name in hosts:
            self.host_lines.setdefault(name, self.line)
            self.inventory.add_host(name, group=group, port=port)
            # Ansible would give these to a group of the same name, and so to that group's other hosts.
            for key, value in variables.items():
                self.inventory.hosts[name].set_variable(key, value)


class _IniParser(_Parser, ini_plugin.InventoryModule):  # type: ignore[misc]
    def _parse(self, lines: list[str]) -> None:
        super()._parse(self._tidied(lines))

    def _tidied(self, lines: list[str]) -> Iterator[str]:
        for number, line in enumerate(lines, start=1):
            self.line = number
            section = syntax.INI_SECTION.fullmatch(line)
            yield f"[{section['group']}:{(section['kind'] or 'hosts').lower()}]" if section else line
        self.line = None

    def _parse_host_definition(self, line: str) -> Any:
        return super()._parse_host_definition(shlex.join(syntax.host_line_words(line)))

    def _parse_group_name(self, line: str) -> Any:
        return super()._parse_group_name(line.partition(";")[0])

    def _parse_variable_definition(self, line: str) -> Any:
        # Ansible would keep a trailing comment as part of the value, which only a password or a command could want.
        if re.match(r"ansible_(?!\w*(pass|args))", line, re.IGNORECASE):
            line = re.split(r"\s[#;]", line)[0]
        return super()._parse_variable_definition(line)

    def _parse_value(self, text: str) -> Any:
        value = super()._parse_value(text)
        # A password such as 1e5 or 1.10 is not the number that Python makes of it.
        is_respelt = isinstance(value, int | float) and str(value) != text and len(text.split()) == 1
        return text if is_respelt else value


class _YamlParser(_Parser, yaml_plugin.InventoryModule):  # type: ignore[misc]
    def __init__(self, text: str, path: Path) -> None:
        super().__init__()
        self.root = yaml_tree.compose(text, path)
        nodes = yaml_tree.walk(self.root)
        keys = [key for node in nodes for key, _ in yaml_tree.entries(node).values()]
        self._first_lines = {key.value: yaml_tree.line_of(key) for key in reversed(keys)}

    def _parse_group(self, group: str, contents: Any) -> Any:
        self.line = self._first_lines.get(str(group))
        return super()._parse_group(group, contents)

    def _parse_host(self, pattern: str) -> Any:
        self.line = self._first_lines.get(str(pattern), self.line)
        return super()._parse_host(pattern)


def parse(path: Path, texts: Mapping[Path, str], files: Files) -> tuple[InventoryManager, Listing]:
    """`texts` has the inventory's one file, or those of its folder."""
    manager = InventoryManager(files, sources=[files.path_dwim(str(path.absolute()))], parse=False)
    manager._inventory = LimitedData()
    lines: dict[str, int | None] = {}
    origins: dict[str, Path] = {}
    *_, last = texts
    for file, text in texts.items():
        for name, line in _parse_file(file, files.decrypted(text, file), files, manager, file == last).items():
            lines.setdefault(str(name), line)
            origins.setdefault(str(name), file)
    # Innermost first: of two groups with the same hosts, a host added to the inner one joins both.
    groups = sorted(manager.groups.values(), key=lambda group: -group.depth)
    members = {str(group.name): frozenset(str(host.name) for host in group.get_hosts()) for group in groups}
    return manager, Listing(path, lines, members, origins)


def _parse_file(path: Path, text: str, files: Files, manager: InventoryManager, is_last: bool) -> dict[str, int | None]:
    """Returns each of its hosts with the line that first names it."""
    is_yaml = syntax.is_yaml(text)
    parser = _YamlParser(text, path) if is_yaml else _IniParser()
    source = files.path_dwim(str(path.absolute()))
    files.stand_ins[source] = for_parsing(text)
    manager._inventory.current_source = source
    try:
        parser.parse(manager._inventory, files, source)
        if is_last:
            manager.reconcile_inventory()
    except Exception as error:
        cause = _in_our_words(error)
        line = parser.line or _line_naming_group(cause, text)
        raise InputError(f"{place(path, line)}: {cause}", _YAML_REMEDY if is_yaml else _INI_REMEDY) from None
    if isinstance(parser, _YamlParser):
        check_indentation(parser.root, path)
    return parser.host_lines


def causes_of(error: BaseException | None) -> list[BaseException]:
    """The error and those behind it, innermost first."""
    return [*causes_of(error.__cause__ or error.__context__), error] if error else []


def _in_our_words(error: Exception) -> str:
    for cause in causes_of(error):
        complaint = str(cause)
        if isinstance(cause, Refusal):
            return complaint
        if ours := next((ours for theirs, ours in _COMPLAINTS.items() if theirs in complaint), None):
            return ours
        if _SAFE_TO_QUOTE.search(complaint):
            return re.sub(r', found "<class.*', "", complaint).rstrip(".")
    return "is not an inventory that Ansible can read"


def _line_naming_group(cause: str, text: str) -> int | None:
    """An undefined group is noticed only at the end of the file."""
    group = re.search(r"undefined group '(.+)'", cause)
    naming = re.compile(rf"\s*\[?{re.escape(group[1])}(?![\w-])") if group else None
    return next((number for number, line in enumerate(lines_of(text), 1) if naming and naming.match(line)), None)
