"""Admit peers to ports in ufw or firewalld. It removes only rules that it added, and never reloads the firewall."""

from __future__ import annotations

import json
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

ADDED = Path("/var/lib/labslurm/firewall.json")


class Ufw:
    def __init__(self, module: AnsibleModule) -> None:
        self.module = module

    def rules(self, peers: list[str], ports: list[str]) -> list[str]:
        by_protocol: dict[str, list[str]] = {}
        for port in sorted(ports, key=lambda port: int(port.replace("/", "-").split("-")[0])):
            numbers, protocol = port.split("/")
            by_protocol.setdefault(protocol, []).append(numbers.replace("-", ":"))
        return [
            f"allow from {peer} to any port {','.join(numbers)} proto {protocol}"
            for peer in peers
            for protocol, numbers in by_protocol.items()
        ]

    def present(self) -> set[str]:
        lines = self.module.run_command(["ufw", "show", "added"], check_rc=True)[1].splitlines()
        return {line.removeprefix("ufw ").partition(" comment ")[0] for line in lines}

    def change(self, add: list[str], remove: list[str], yielding: set[str]) -> None:
        # The first rule that matches wins, so ours go to the top, but those that yield to the host's own go last.
        commands = [
            ["ufw", *([] if rule in yielding else ["prepend"]), *rule.split(), "comment", "labslurm"] for rule in add
        ]
        for command in commands + [["ufw", "delete", *rule.split()] for rule in remove]:
            self.module.run_command(command, check_rc=True)


class Firewalld:
    """A rule is a zone and a rich rule. Which zone a peer arrives in varies, so every zone in use gets it."""

    def __init__(self, module: AnsibleModule) -> None:
        self.module = module
        lines = self.ask("--get-active-zones") + self.ask("--get-default-zone")
        self.zones = sorted({line.split()[0] for line in lines if line and not line[0].isspace()})

    def ask(self, *options: str) -> list[str]:
        return str(self.module.run_command(["firewall-cmd", *options], check_rc=True)[1]).splitlines()

    def rules(self, peers: list[str], ports: list[str]) -> list[str]:
        return [
            f'{zone} rule family="ipv4" source address="{peer}" port port="{numbers}" protocol="{protocol}" accept'
            for zone in self.zones
            for peer in peers
            for numbers, protocol in (port.split("/") for port in ports)
        ]

    def present(self) -> set[str]:
        return {
            f"{zone} {rule}"
            for zone in self.zones
            for rule in set(self.ask(f"--zone={zone}", "--list-rich-rules"))
            & set(self.ask("--permanent", f"--zone={zone}", "--list-rich-rules"))
        }

    def change(self, add: list[str], remove: list[str], yielding: set[str]) -> None:
        """Here every rule of ours yields, as those that deny come first."""
        for zone in self.zones:
            for verb, rules in (("add", add), ("remove", remove)):
                options = [f"--{verb}-rich-rule={rule.split(' ', 1)[1]}" for rule in rules if rule.split()[0] == zone]
                if options:
                    self.ask(f"--zone={zone}", *options)
                    self.ask("--permanent", f"--zone={zone}", *options)


def main() -> None:
    strings = {"type": "list", "elements": "str", "required": True}
    module = AnsibleModule(
        {
            "kind": {"choices": ["ufw", "firewalld"], "required": True},
            **dict.fromkeys(("peers", "ports", "job_peers", "job_ports"), strings),
        },
        supports_check_mode=True,
    )
    firewall = Ufw(module) if module.params["kind"] == "ufw" else Firewalld(module)
    for_jobs = set(firewall.rules(module.params["job_peers"], module.params["job_ports"]))
    wanted, present = {*firewall.rules(module.params["peers"], module.params["ports"]), *for_jobs}, firewall.present()
    ours = set(json.loads(ADDED.read_text())) if ADDED.exists() else set()
    add, remove = sorted(wanted - present), sorted((ours & present) - wanted)
    if (add or remove) and not module.check_mode:
        ADDED.parent.mkdir(mode=0o700, exist_ok=True)
        ADDED.write_text(json.dumps(sorted((ours & present) | set(add))))
        firewall.change(add, remove, for_jobs)
    module.exit_json(changed=bool(add or remove))


if __name__ == "__main__":
    main()
