"""One host: its files, units, accounts and cards, and the agent's requests about them."""

import base64
import hashlib
from dataclasses import dataclass, field

from labslurm.agent.known_texts import without_known

PLENTY = 2**36
MUNGE_KEY = "/etc/munge/munge.key"
FILES = {
    "/etc/os-release": b'PRETTY_NAME="Debian 12"\nID=debian\nVERSION_ID="12"\n',
    "/etc/passwd": b"root:x:0:0::/root:/bin/bash\nadmin:x:1000:1000::/home/admin:/bin/bash\n",
    "/etc/group": b"root:x:0:\nsudo:x:27:admin\nadmin:x:1000:\n",
    "/etc/hosts": b"127.0.0.1\tlocalhost\n",
    "/proc/meminfo": b"MemTotal: 65536000 kB\nMemAvailable: 60000000 kB\n",
    "/proc/net/route": b"Iface\tDestination\neth0\t00000000\t010200C0\n",
}


def output(stdout="", code=0, stderr=""):
    return {"code": code, "stdout": stdout, "stderr": stderr}


@dataclass
class Machine:
    name: str
    address: str
    cards: list[str]
    files: dict[str, bytes] = field(default_factory=lambda: dict(FILES))
    modified: dict[str, int] = field(default_factory=dict)  # in nanoseconds, of the files whose time matters
    packages: set[str] = field(default_factory=set)
    enabled: set[str] = field(default_factory=set)
    active: set[str] = field(default_factory=set)
    roles: dict[str, dict] = field(default_factory=dict)  # the variables with which each last ran
    prefix: str | None = None
    loaded_key: bytes | None = None
    is_on: bool = True
    relay_failure: str = ""
    quota_state: str = "enforcing"
    upgrades: dict = field(default_factory=lambda: {"safe": [], "waiting": []})  # what apt offers
    apt_error: str = ""
    next_boot: str = ""  # what the script that looks at the kernels prints
    boots: int = 1
    monitoring: dict = field(default_factory=lambda: {"unscraped": {}, "undelivered": {}})

    def text(self, path):
        return self.files[path].decode() if path in self.files else None

    def under(self, folder):
        return {path.removeprefix(f"{folder}/"): path for path in self.files if path.startswith(f"{folder}/")}

    def uuid(self, minor):
        return f"GPU-{hashlib.sha256(f'{self.name} {minor} {self.cards[minor]}'.encode()).hexdigest()[:8]}"

    def nvidia_smi(self):
        cards = "".join(
            f'<gpu id="00000000:{minor + 1:02X}:00.0"><product_name>{model}</product_name>'
            f"<uuid>{self.uuid(minor)}</uuid><minor_number>{minor}</minor_number></gpu>"
            for minor, model in enumerate(self.cards)
        )
        return output(f"<nvidia_smi_log><attached_gpus>{len(self.cards)}</attached_gpus>{cards}</nvidia_smi_log>")

    def show_units(self, units):
        return "\n\n".join(
            f"LoadState={'loaded' if unit in self.enabled | self.active else 'not-found'}\n"
            f"ActiveState={'active' if unit in self.active else 'inactive'}\n"
            f"UnitFileState={'enabled' if unit in self.enabled else ''}"
            for unit in units
        )

    def read(self, path):
        return base64.b64encode(self.files[path]).decode() if path in self.files else None

    def write(self, path, content, mode=None):
        self.files[path] = base64.b64decode(content)

    def append(self, path, content):
        self.files[path] += base64.b64decode(content)

    def remove(self, paths):
        for path in paths:
            self.files.pop(path, None)

    def fingerprints(self, paths):
        found = {path: self.files[path] for path in paths if path in self.files}
        return {
            path: {"digest": hashlib.sha256(content).hexdigest(), "modified": self.modified.get(path, 0)}
            for path, content in found.items()
        }

    def free_bytes(self, folders):
        return dict.fromkeys(folders, PLENTY)

    def observe(self, stamps, paths, texts, units, known=()):
        return {
            "stamps": {name: self.text(path) for name, path in self.under(stamps).items()},
            "fingerprints": self.fingerprints(paths),
            "texts": {path: without_known(self.text(path), known) for path in texts},
            "units": self.show_units(units),
        }

    def probe(self, texts, folders, units, stamps, gpus, known, **_):
        outputs = dict.fromkeys(("fqdn", "passwd", "group", "ufw", "munge"), output())
        outputs["packages"] = output("".join(f"{name} installed\n" for name in sorted(self.packages)))
        return {
            "hostname": self.name,
            "machine": "x86_64",
            "cores": 16,
            "systemd": True,
            "addresses": [{"interface": "eth0", "cidr": f"{self.address}/16"}],
            "pci": [
                {
                    "address": f"0000:{bus + 1:02x}:00.0",
                    "vendor": "0x10de",
                    "device_class": "0x030000",
                    "driver": "nvidia",
                }
                for bus in range(len(self.cards))
            ],
            "texts": {path: without_known(self.text(path), known) for path in texts},
            "programs": [f"{self.prefix}/sbin/slurmd"] if self.prefix else [],
            "free_bytes": self.free_bytes(folders),
            "units": self.show_units(units),
            "stamped": list(self.under(stamps)),
            "job_steps": 0,
            "outputs": outputs | ({"nvidia-smi": self.nvidia_smi()} if gpus and self.cards else {}),
        }
