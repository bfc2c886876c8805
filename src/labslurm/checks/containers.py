"""Containers that would lose their GPUs to `systemctl daemon-reload`.

`docker run --gpus` opens the cards to a container behind systemd's back, and a reload puts back the devices that
systemd knows of. NVIDIA's remedies all apply to containers started afterwards, so a running one cannot be protected.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from labslurm.checks.finding import Finding


def loses_cards(cards: Mapping[str, str], allowed: Sequence[str]) -> bool:
    """`cards` are device files with their MAJOR:MINOR, and `allowed` are the DeviceAllow= lines of their scope."""
    usable = {device for device, _, access in (line.rpartition(" ") for line in allowed) if {"r", "w"} <= set(access)}

    def names(card: str, number: str) -> set[str]:
        classes = (number.partition(":")[0], "nvidia", "nvidia-frontend", "nvidia*", "*")
        return {f"/dev/{card}", f"/dev/char/{number}", *(f"char-{name}" for name in classes)}

    return any(not usable & names(card, number) for card, number in cards.items())


def exposed(host: str, scopes: Sequence[str]) -> Iterator[Finding]:
    if scopes:
        yield Finding(
            "container-loses-gpus",
            (host,),
            "a running container would lose its GPUs when systemd reloads, as installing packages or units makes it",
            "Wait for it to end. Containers are safe if started with CDI (--device nvidia.com/gpu=all), or after "
            'Docker is restarted with "exec-opts": ["native.cgroupdriver=cgroupfs"] in /etc/docker/daemon.json.',
            tuple(re.sub(r"-([0-9a-f]{12})[0-9a-f]*\.scope$", r" \1", scope) for scope in sorted(scopes))[:8],
        )
