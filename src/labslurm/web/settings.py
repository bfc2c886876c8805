"""What the role web_hub tells the hub."""

import json
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    cluster: str
    api_url: str  # where notebooks call the hub
    node_addresses: dict[str, str]
    notebook_ports: list[int]  # the first and the last
    admin_groups: list[str]
    session_days: int
    always_take_passwords: bool
    idle_seconds: int = 600  # how long a held card does nothing before it is shown as idle
    prometheus_url: str = ""  # empty without monitoring
    prometheus_password: str = field(default="", repr=False)


def load(path: Path) -> Settings:
    return Settings(**json.loads(path.read_text("utf-8")))
