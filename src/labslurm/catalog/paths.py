"""Where things live on the hosts."""

from pydantic import BaseModel, ConfigDict

HOME = "/var/lib/labslurm"
RECORD = "/var/lib/labslurm/record.json"
LAST_RECORD = "/var/lib/labslurm/last-record.json"  # what an uninstall leaves of it
MASTER_MUNGE_KEY = "/var/lib/labslurm/munge.key"
MEMBERSHIP = "/var/lib/labslurm/member.json"
STAMPS = "/var/lib/labslurm/stamps"
RESTORING = "/var/lib/labslurm/restoring"
ARCHIVES = "/var/cache/labslurm"
BACKUPS = "/var/backups/labslurm"
BACKUP_COPIES = "/var/lib/private/labslurm-backup-copies"  # on the host that keeps them
NO_TIMEOUT_CONF = "slurmctld-no-timeout.conf"  # beside slurm.conf, which it includes
ADOPTED = "/var/lib/labslurm-adopted"
HEALTH_CHECK = "/usr/local/libexec/labslurm/check-health"
LOCK = "/run/labslurm.lock"
MUNGE_KEY = "/etc/munge/munge.key"
STAGED_MUNGE_KEY = "/etc/munge/munge.key.new"


class Layout(BaseModel):
    """Slurm's own folders and ports. The record keeps them, so a cluster outlives a change of these defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    builds_dir: str = "/opt/slurm"
    commands_dir: str = "/usr/local/bin"
    config_dir: str = "/etc/slurm"
    state_dir: str = "/var/spool/slurmctld"
    spool_dir: str = "/var/spool/slurmd"
    log_dir: str = "/var/log/slurm"
    slurmctld_port: int = 6817
    slurmd_port: int = 6818
    srun_ports: tuple[int, int] = (60001, 63000)
