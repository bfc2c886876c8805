"""The `power_saving` section of labslurm.yml."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from labslurm.config import values
from labslurm.config.identity import Password
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError

NODE = "{node}"


def _bmc_address(text: str) -> str:
    found = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*(?::([0-9]{1,5}))?", text.replace(NODE, "n"))
    if not found or not 0 < int(found[1] or 1) < 65536:
        raise ValueError(f'must be a host name or an IPv4 address, with or without :PORT, such as "{NODE}-bmc"')
    return text


def _text(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("cannot be empty, or hold a NUL character")
    return text


Text = Annotated[str, AfterValidator(_text)]


class Bmc(Section):
    address: Annotated[str, AfterValidator(_bmc_address)] | None = Field(
        default=None, description="HOST or HOST:PORT, where {node} stands for the node's name."
    )
    user: Text | None = Field(default=None, description="A BMC user who may switch the power.")
    password: Password = Field(default=None, description="Where that user's password is.")
    cipher_suite: int | None = Field(default=None, ge=1, le=17, description="ipmitool's -C.")


class Commands(Section):
    on: Text | None = Field(default=None, description="A shell line that powers $NODE on.")
    off: Text | None = Field(default=None, description="One that powers it off. Without it, it shuts itself down.")


class PowerSaving(Section):
    idle_minutes: float | None = Field(
        default=None, ge=0.1, le=525600, description="How long a node must be unused before it powers off."
    )
    method: Literal["ipmi", "commands"] = Field(default="ipmi", description="How nodes are switched.")
    exclude: values.HostList | None = Field(default=None, description="Nodes that stay on.")
    boot_minutes: int = Field(default=15, ge=1, le=1000, description="How long a node may take to boot.")
    shutdown_minutes: int = Field(default=5, ge=1, le=1000, description="How long it may take to power off.")
    ipmi: Bmc = Field(default=Bmc(), description="What the BMCs have in common.")
    bmcs: dict[str, Bmc] = Field(default={}, description="What differs, by node.")
    commands: Commands = Field(default=Commands(), description="Your own commands.")

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.idle_minutes is None and self.model_dump(exclude_defaults=True):
            raise ValueError("needs idle_minutes")
        if self.method == "commands" and self.commands.on is None:
            raise EntryError("method", "is commands, which needs `commands.on`")
        if self.method == "ipmi" and self.commands != Commands():
            raise EntryError("commands", "needs `method: commands`")
        if self.method == "commands" and (self.bmcs or self.ipmi != Bmc()):
            raise EntryError("bmcs" if self.bmcs else "ipmi", "does not go with `method: commands`")
        return self

    @property
    def enabled(self) -> bool:
        return self.idle_minutes is not None

    def bmc_of(self, node: str) -> Bmc:
        own = next((bmc for name, bmc in self.bmcs.items() if name.lower() == node.lower()), Bmc())
        bmc = self.ipmi.model_copy(update={key: value for key, value in own if value is not None})
        return bmc.model_copy(update={"address": bmc.address and bmc.address.replace(NODE, node)})
