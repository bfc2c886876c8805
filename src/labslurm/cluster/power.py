"""Which nodes power saving may switch off."""

from labslurm.cluster.record import Record
from labslurm.hostlist import expand


def may_power_down(record: Record) -> list[str]:
    power = record.config.power_saving
    if not power.enabled:
        return []
    servers = [folder.origin.partition(":/")[0] for folder in record.config.storage.shared if folder.origin]
    kept_on = {name.lower() for name in (*expand(power.exclude or ""), *servers)}
    return [
        name
        for name, host in record.hosts.items()
        if host.hardware and not (host.is_controller or host.is_login)
        if not kept_on & {word.lower() for word in (name, host.inventory_name, host.address, host.fqdn or name)}
    ]
