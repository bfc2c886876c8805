"""The cluster's own logs: all that is forwarded, and all that `labslurm logs` reads."""

STORE = "/var/log/labslurm-hosts"
PORT = 6816
# From the journal: what these units print and what systemd says of them, and the lines with these tags.
UNITS = ("slurmctld", "slurmd", "slurmdbd", "munge", "sssd")
TAGS = ("labslurm-hook", "labslurm-health", "labslurm-power", "check-gpus")


def log_files(slurm_log_dir: str) -> dict[str, str]:
    """A pattern of files for each source."""
    return {
        **{daemon: f"{slurm_log_dir}/{daemon}.log" for daemon in ("slurmctld", "slurmd", "slurmdbd")},
        "munge": "/var/log/munge/munged.log",
        "sssd": "/var/log/sssd/*.log",
    }
