"""The commands that are interrupted, in the order of one cluster's life, each with every phase that it has.

A phase is cut at its worst moment: a line that it prints under -v, or else as soon as it begins.
"""

from typing import ClassVar

from lab import wait_until

from labslurm.sandbox import power, state

SANDBOX_HOSTS = ("--host", "busy:rtx3090", "--spare", "new:rtx3090")
WHILE_DPKG_RUNS = object()
LOOKING = {"Connecting": "", "Looking at the hosts": ""}
PREPARING = {"Simulating apt": "", "Preparing hosts": WHILE_DPKG_RUNS, "Looking at the hosts (2)": ""}
SWITCHING = {
    "Configuring hosts": r"^changed: ",
    "Starting Slurm": r"\$ systemctl (stop slurmctld|restart --no-block slurmd) ->",
    "Verifying with real jobs": r"\$ scontrol update .* State=(UNDRAIN|RESUME) ->|\$ srun ",
}
TRAINING = "sleep 30000"


class Command:
    name: str
    phases: ClassVar[dict]
    arguments: tuple
    node = "busy"  # The one that drops off the network.
    hosts = ("control", "busy", "new")

    def __init__(self, lab):
        self.lab, self.job, self._pid = lab, None, None

    @property
    def one_more(self):
        return self.arguments

    def arrange(self):
        """Give it work to do, under a GPU job that cannot be requeued."""
        running = self.lab.on("control", "squeue -h -t RUNNING -w busy -o %i")
        self.job = running or self.lab.start_job("-w busy --gres=gpu:1", TRAINING)
        self._pid = wait_until(self._training)

    def went_through(self):
        raise AssertionError(f"{self.name} succeeded without {self.node}")

    def clear_the_way(self, phase=None):
        """Let the next run get as far as this phase, or to its end."""

    def moment(self, phase):
        if self.phases[phase] is not WHILE_DPKG_RUNS:
            return self.phases[phase]
        sandbox = state.load(self.lab.name)
        log = power.live_root(sandbox, sandbox.host(self.node)) / "var/log/dpkg.log"

        def size():
            return log.stat().st_size if log.exists() else 0

        before = size()
        return lambda: size() > before

    def job_is_alive(self):
        return self._training() == self._pid

    def _training(self):
        return self.lab.on("busy", f"pgrep -fx '{TRAINING}' || true")


class FirstInstall(Command):
    name = "first-install"
    phases: ClassVar = {
        **LOOKING,
        "Finding Slurm's source": "",
        **PREPARING,
        "Configuring hosts": SWITCHING["Configuring hosts"],
        "Preparing the accounting database": "",
        **SWITCHING,
    }
    arguments = ("install",)
    hosts = ("control", "busy")

    def arrange(self):
        """There is no Slurm yet, but the servers are in use."""
        self._pid = self.lab.on("busy", f"setsid {TRAINING} >/dev/null 2>&1 & echo $!")

    def require_done(self):
        assert self.lab.open_cards("--gres=gpu:rtx3090:1") == ["/dev/nvidia0"]


class AddNode(Command):
    name = "add-node"
    phases: ClassVar = {**LOOKING, **PREPARING, **SWITCHING}
    node = "new"

    def arrange(self):
        self.lab.on("busy", f"pkill -u admin -fx '{TRAINING}' || true")
        super().arrange()
        self.arguments = ("add-node", "new", "--address", self.lab.hosts()["new"]["address"])

    def require_done(self):
        assert self.lab.inventory.read_text().count("new ansible_host=") == 1
        assert self.lab.open_cards("-w new --gres=gpu:rtx3090:1") == ["/dev/nvidia0"]


class Change(Command):
    """A package, and a setting that takes a restart of every daemon."""

    name = "changing-install"
    phases: ClassVar = {**LOOKING, **PREPARING, **SWITCHING}
    arguments = ("install",)
    jobs = 20000

    def arrange(self):
        super().arrange()
        self.went_through()

    def went_through(self):
        self.jobs += 1
        self.lab.configure(software={"packages": ["tree"]}, slurm={"settings": {"MaxJobCount": self.jobs}})

    def require_done(self):
        assert self.lab.on("control", "scontrol show config | grep ^MaxJobCount").endswith(f"= {self.jobs}")
        for host in ("busy", "new"):
            self.lab.on(host, f"grep -x MaxJobCount={self.jobs} /etc/slurm/slurm.conf && tree --version")


class RefreshGres(Command):
    name = "refresh-gres"
    phases: ClassVar = {**LOOKING, "Waiting for the jobs on new": "", **SWITCHING}
    arguments = ("refresh-gres", "new", "--yes")
    node = "new"

    def arrange(self):
        super().arrange()
        script = "until test -e /tmp/finish; do sleep 1; done; touch /tmp/finished"
        self._waited_for = self.lab.start_job("-w new --gres=gpu:1", script)
        self.lab.sandbox("gpus", "new", "t4")

    def clear_the_way(self, phase=None):
        """The node's own job has been waited for, and not ended."""
        if self._waited_for and (phase is None or phase in SWITCHING):
            self.lab.on("new", "touch /tmp/finish")
            wait_until(lambda: self.lab.on("new", "ls /tmp/finished", status=None) == "/tmp/finished")
            self._waited_for = None

    def require_done(self):
        assert self.lab.open_cards("--gres=gpu:t4:1") == ["/dev/nvidia0"]
        assert self.lab.on("control", "sinfo -h -n new -o %G").removesuffix("(S:0)") == "gpu:t4:1"


class RotateKey(Command):
    name = "rotate-key"
    phases: ClassVar = {
        **LOOKING,
        "Holding back new jobs": "",
        "Placing the new key": "",
        "Switching to the new key": r"\$ systemctl stop slurmctld ->",
        "Putting the nodes back in service": "",
        "Verifying with real jobs": "",
    }
    arguments = ("rotate-key",)
    # The same command would rightly make yet another key.
    one_more = ("install",)

    def arrange(self):
        super().arrange()
        self._old_credential = self.lab.on("control", "munge --no-input --ttl=3600")

    def require_done(self):
        credential = self.lab.on("control", "munge --no-input")
        for host in self.hosts:
            self.lab.on(host, "unmunge", typed=credential)
            assert "Invalid credential" in self.lab.on(host, "unmunge", typed=self._old_credential, status=None)
            assert self.lab.on(host, "sudo ls -A /etc/munge") == "munge.key"
        assert self.lab.on("control", "scontrol show config | grep ^SlurmdTimeout").endswith("= 300 sec")
        assert self.lab.open_cards("-w new --gres=gpu:1") == ["/dev/nvidia0"]


COMMANDS = (FirstInstall, AddNode, Change, RefreshGres, RotateKey)
