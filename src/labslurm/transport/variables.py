"""Writing variables so that Ansible reads them as data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import yaml

from labslurm.errors import LabslurmError

if TYPE_CHECKING or yaml.__with_libyaml__:
    from yaml import CSafeDumper as SafeDumper
else:
    from yaml import SafeDumper

_LONG_TEXT = 200


class _Dumper(SafeDumper):
    """Writes a long text once, however many hosts get it, and refers to it from then on."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._long_texts: dict[str, yaml.Node] = {}

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, Mapping):
            return self.represent_dict(data)
        if isinstance(data, list | tuple):
            return self.represent_list(data)
        if not isinstance(data, str):
            return super().represent_data(data)
        if len(data) < _LONG_TEXT:
            return self._text(data)
        if data not in self._long_texts:
            self._long_texts[data] = self._text(data)
        return self._long_texts[data]

    def _text(self, text: str) -> yaml.Node:
        # Ansible guesses the type of a tagged value, so only text that could be a template is tagged.
        if text.startswith("#jinja2") or any(mark in text for mark in ("{{", "{%", "{#")):
            return yaml.ScalarNode("!unsafe", str(text), style='"')
        return yaml.ScalarNode("tag:yaml.org,2002:str", str(text))


def as_yaml(variables: Mapping[str, Any]) -> str:
    try:
        return yaml.dump(variables, Dumper=_Dumper)
    except UnicodeEncodeError:
        raise LabslurmError("a password or a path is not valid UTF-8", "Give it as UTF-8 text.") from None
