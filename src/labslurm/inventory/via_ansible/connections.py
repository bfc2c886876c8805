"""A host's variables to finished connection values, by Ansible's own aliases and order of precedence."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.inventory.manager import InventoryManager
from ansible.parsing.vault import AnsibleVaultError, EncryptedString
from ansible.plugins.loader import become_loader, connection_loader
from ansible.template import Templar
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

from labslurm.config.text_file import UNREADABLE
from labslurm.errors import InputError
from labslurm.inventory.membership import Listing
from labslurm.inventory.model import Access, Connection
from labslurm.inventory.via_ansible.files import VAULT_REMEDY, Files
from labslurm.inventory.via_ansible.parse import causes_of

_CORRECT_IT = "Correct it in the inventory, or in group_vars or host_vars beside it."


def resolve(
    names: list[str], manager: InventoryManager, listing: Listing, files: Files, access: Access
) -> dict[str, Connection]:
    password = access.password or _configured_password("CONNECTION_PASSWORD_FILE", files)
    become_password = access.become_password or _configured_password("BECOME_PASSWORD_FILE", files)
    hosts = _settings_of(names, manager, listing, files)
    return {name: _connection(host, access, password, become_password) for name, host in hosts}


def addresses(names: list[str], manager: InventoryManager, listing: Listing, files: Files) -> dict[str, str]:
    return {name: host.word("host") or name for name, host in _settings_of(names, manager, listing, files)}


def _settings_of(
    names: list[str], manager: InventoryManager, listing: Listing, files: Files
) -> Iterator[tuple[str, "_HostSettings"]]:
    variables = VariableManager(loader=files, inventory=manager)
    HostVars(manager, variables, files)  # Registers itself, for templates that read another host's variables.
    for name in names:
        try:
            host = _HostSettings(listing.about(name), variables.get_vars(host=manager.hosts[name]), files)
        except AnsibleError as error:
            raise _ours_within(error) or InputError(
                f"{files.last_read}: is not a file of variables that Ansible can read",
                "Write it as `name: value` lines, and put values that start with ! or { in quotes.",
            ) from None
        yield name, host


def _connection(host: "_HostSettings", access: Access, password: str | None, become_password: str | None) -> Connection:
    kind = host.choice("ansible_connection", "DEFAULT_TRANSPORT", ("ssh", "local", "smart"))
    host.choice("ansible_become_method", "DEFAULT_BECOME_METHOD", ("sudo",))
    if host.option("private_key"):
        raise host.fault("ansible_private_key is not supported", "Use ansible_ssh_private_key_file, or ssh-agent.")
    python = host.variable("ansible_python_interpreter") or _configured("INTERPRETER_PYTHON")
    return Connection(
        address=host.word("host") or "",
        local=kind == "local",
        user=host.word("remote_user", access.user),
        port=host.number("port", 65535),
        key_file=host.key_file(os.path.abspath(os.path.expanduser(access.key_file)) if access.key_file else None),
        ssh_options=(*host.words("ssh_args"), *host.words("ssh_common_args"), *host.words("ssh_extra_args")),
        ssh_executable=host.option("ssh_executable") or "ssh",
        timeout=host.number("timeout", 86400) or 10,
        python=None if not python or re.fullmatch(r"auto(_\w+)?", python) else python,
        become_exe=host.option("become_exe") or _configured("DEFAULT_BECOME_EXE") or "sudo",
        password=host.option("password", password),
        become_password=host.option("become_pass", become_password),
    )


class _HostSettings:
    """One host's settings as text. No message here repeats a value that could be a secret."""

    def __init__(self, about: str, variables: Mapping[str, Any], files: Files) -> None:
        self._about = about
        # Ansible would pass over ANSIBLE_USER in silence, and log in as somebody else.
        self._variables = {str(name).lower(): value for name, value in variables.items()} | dict(variables)
        self._folder = Path(files.get_basedir())
        self._templar = Templar(loader=files, variables=variables)

    def fault(self, cause: str, remedy: str = _CORRECT_IT) -> InputError:
        return InputError(f"{self._about}: {cause}", remedy)

    def variable(self, name: str) -> str | None:
        value = self._variables.get(name)
        try:
            value = None if value is None else self._templar.template(value)
            text = str(value) if isinstance(value, str | int | float | EncryptedString) else None
        except Exception as error:
            raise _ours_within(error) or self._template_fault(name, error) from None
        if text is None and value is not None:
            raise self.fault(f"{name} must be one value, not a list or a mapping", "Put the value in quotes.")
        if text and UNREADABLE in text:
            raise self.fault(f"{name} has a character that cannot be read", "Retype it; save the file as UTF-8.")
        return None if text is None else _untagged(text)

    def option(self, option: str, from_flag: str | None = None) -> str | None:
        """An option of the ssh or sudo plugin: from a variable, a flag, the environment or ansible.cfg."""
        value = self.variable(self._name_of(option))
        if value is not None:
            return value or None
        plugin_type, plugin_name = _plugin_with(option)
        try:
            configured, origin = constants.config.get_config_value_and_origin(
                option, plugin_type=plugin_type, plugin_name=plugin_name
            )
        except AnsibleError:
            raise InputError(
                f"Ansible's setting `{option}` is not valid", "Correct it in ansible.cfg or the ANSIBLE_* variable."
            ) from None
        return from_flag or (_untagged(str(configured)) if configured and origin != "default" else None)

    def word(self, option: str, from_flag: str | None = None) -> str | None:
        """A value that goes on ssh's command line, where a leading dash would make it an option."""
        text = self.option(option, from_flag)
        if (text is None and option == "host") or (text and not re.fullmatch(r"[\w:][\w.:%@$\\+-]*", text)):
            raise self.fault(f"{self._name_of(option)} must be one word that does not start with a dash")
        if text and option == "host" and (text.count(":") == 1 or "@" in text):
            raise self.fault("ansible_host must be only a name or an address", "Use ansible_user and ansible_port.")
        return text

    def number(self, option: str, largest: int) -> int | None:
        text = self.option(option)
        if text is not None and not (re.fullmatch("[0-9]{1,9}", text) and 1 <= int(text) <= largest):
            raise self.fault(f"{self._name_of(option)} must be a number from 1 to {largest}")
        return None if text is None else int(text)

    def words(self, option: str) -> list[str]:
        try:
            return shlex.split(self.option(option) or "")
        except ValueError:
            raise self.fault(f"{self._name_of(option)} has a quote that is not closed") from None

    def choice(self, variable: str, setting: str, supported: tuple[str, ...]) -> str:
        chosen = self.variable(variable) or _configured(setting) or supported[0]
        short = re.sub(r"^ansible\.(builtin|legacy)\.", "", chosen)
        if short not in supported:
            raise self.fault(
                f"{variable} is {chosen!r}, which labslurm does not support",
                f"Set {variable} to {' or '.join(supported[:2])} for this host.",
            )
        return short

    def key_file(self, from_flag: str | None) -> str | None:
        text = self.option("private_key_file", from_flag)
        if text is None or text.startswith("%"):  # OpenSSH expands %d and its like.
            return text
        path = os.path.expanduser(text)
        # Relative to the inventory, or failing that to the current folder, which is Ansible's habit.
        return os.path.abspath(
            path if os.path.exists(path) and not (self._folder / path).exists() else self._folder / path
        )

    def _name_of(self, option: str) -> str:
        """The alias in force: the last one that is set, as in Ansible."""
        definition = constants.config.get_configuration_definitions(*_plugin_with(option))[option]
        aliases: list[str] = [entry["name"] for entry in definition["vars"]]
        if option == "timeout":
            aliases.insert(0, "ansible_timeout")
        return next((name for name in reversed(aliases) if self._variables.get(name) is not None), aliases[0])

    def _template_fault(self, name: str, error: Exception) -> InputError:
        for cause in causes_of(error):
            if isinstance(cause, AnsibleVaultError) or "undecryptable" in str(cause):
                return self.fault(f"{name} is encrypted, and no vault password that opens it was given", VAULT_REMEDY)
            undefined = re.search(r"'\w+' is undefined", str(cause))
            # In a password, what looks like a template may be part of the secret.
            if isinstance(cause, AnsibleUndefinedVariable) and undefined and "pass" not in name:
                return self.fault(f"{name} cannot be worked out: {undefined[0]}")
        return self.fault(
            f"{name} is a template that cannot be worked out",
            "Define the variables that it uses; mark text that only looks like a template with !unsafe.",
        )


@cache
def _plugin_with(option: str) -> tuple[str, str]:
    if option.startswith("become_"):
        return "become", become_loader.get("sudo", class_only=True)._load_name
    return "connection", connection_loader.get("ssh", class_only=True)._load_name


def _configured(setting: str) -> str | None:
    value = constants.config.get_config_value(setting)
    return _untagged(str(value)) if value else None


def _configured_password(setting: str, files: Files) -> str | None:
    source = _configured(setting)
    return files.read_password(source).bytes.decode(errors="surrogateescape") if source else None


def _untagged(text: str) -> str:
    """Ansible's strings are a subclass that other libraries refuse to serialise."""
    return "".join(text)


def _ours_within(error: Exception) -> InputError | None:
    return next((cause for cause in causes_of(error) if isinstance(cause, InputError)), None)
