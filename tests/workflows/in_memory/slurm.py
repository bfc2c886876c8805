"""slurmctld: what it has loaded, its nodes and its jobs. Like the real one, it ends a job whose node changes."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from labslurm.hostlist import expand

from .machine import output

CONF = "/etc/slurm/slurm.conf"


@lru_cache
def members(hostlist):
    return set(expand(hostlist))


@lru_cache
def entries(conf, kind):
    lines = [dict(word.partition("=")[::2] for word in line.split()) for line in re.findall(rf"(?m)^{kind}=.*", conf)]
    return {name: line for line in lines for name in expand(line[kind]) if name != "DEFAULT"}


@dataclass
class Job:
    node: str
    ends: float
    state: str = "RUNNING"


@dataclass
class Slurm:
    conf: str = ""
    drains: dict[str, str] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)
    # The seconds until it hears from the nodes, as after its start.
    deaf_for: float = 0
    jobs: list[Job] = field(default_factory=list)
    reserved: bool = False
    # The nodes that an ended job still holds, and until when.
    completing: dict[str, float] = field(default_factory=dict)
    # The nodes that could have been given a job while their slurmd restarted.
    exposed: set[str] = field(default_factory=set)
    # Who ran a test job, and where.
    tests: list[tuple[str, str]] = field(default_factory=list)

    @property
    def nodes(self):
        return entries(self.conf, "NodeName")

    def running(self, node=None):
        return [job for job in self.jobs if job.state == "RUNNING" and node in (None, job.node)]

    def pass_time(self, now):
        for job in self.running():
            job.state = "COMPLETED" if job.ends <= now else job.state
        self.completing = {name: until for name, until in self.completing.items() if until > now}

    def load(self, conf):
        before, self.conf = self.nodes, conf
        for job in self.running():
            if before[job.node].get("Gres") != self.nodes.get(job.node, {"Gres": "gone"}).get("Gres"):
                job.state = "FAILED"
        self.drains = {name: reason for name, reason in self.drains.items() if name in self.nodes}

    def update(self, NodeName, State, Reason=""):
        for name in expand(NodeName):
            self.drains.pop(name, None)
            self.drains |= {name: Reason} if State == "DRAIN" else {}

    def show_nodes(self, versions):
        """`versions` are those of the slurmds that it can talk to."""
        return output("\n\n".join(self._show(name, line, versions.get(name)) for name, line in self.nodes.items()))

    def _show(self, name, line, version):
        used, gres = len(self.running(name)), line.get("Gres", "(null)")
        flags = ["MIXED" if used else "IDLE", *["DRAIN"] * (name in self.drains), *["NOT_RESPONDING"] * (not version)]
        flags += ["COMPLETING"] * (name in self.completing)
        partitions = [it for it, of in entries(self.conf, "PartitionName").items() if name in members(of["Nodes"])]
        return (
            f"NodeName={name} CPUAlloc={used} CPUTot={line['CPUs']} Gres={gres} RealMemory={line['RealMemory']}\n"
            f"   State={'+'.join(flags)} Version={version} Partitions={','.join(partitions)}\n"
            f"   SlurmdStartTime={None if self.deaf_for > 0 else self.starts.get(name)}\n"
            + (f"   Reason={self.drains[name]} [root@2000-01-01T00:00:00]\n" if name in self.drains else "")
        )

    def show_jobs(self, fields):
        rows = [
            {"JobArrayID": id, "JobID": id, "UserName": "ada", "State": job.state, "Partition": "main"}
            | {"NodeList": job.node, "TimeUsed": "9:00", "TimeLeft": "9:00", "BatchFlag": 1}
            | {"QOS": "normal", "Account": "users"}
            for id, job in enumerate(self.jobs, 1)
            if job.state == "RUNNING"
        ]
        names = re.findall(r"([\w-]+):\|", fields)
        return output("".join("".join(f"{row.get(name, '')}|" for name in names) + "\n" for row in rows))
