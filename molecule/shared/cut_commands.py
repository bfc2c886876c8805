"""The commands that are interrupted, in the order of one cluster's life, each with every phase that it has.

A phase is cut at its worst moment: a line that it prints under -v, or else as soon as it begins.
"""

from typing import ClassVar

from lab import wait_until
from local_repository import OFFER
from smtp import Mailbox

from labslurm.sandbox import power, state

SANDBOX_HOSTS = ("--host", "busy:rtx3090", "--spare", "new:rtx3090")
WHILE_DPKG_RUNS = object()
LOOKING = {"Connecting": "", "Looking at the hosts": ""}
PREPARING = {"Simulating apt": "", "Preparing hosts": WHILE_DPKG_RUNS, "Looking at the hosts (2)": ""}
SWITCHING = {
    "Configuring hosts": r"^changed: ",
    "Starting Slurm": r"\$ (systemctl (stop slurmctld|restart --no-block slurmd)|scontrol reconfigure) ->",
    "Verifying with real jobs": r"\$ scontrol update .* State=(UNDRAIN|RESUME) ->|\$ srun ",
}
TRAINING = "sleep 30000"


class Command:
    name: str
    phases: ClassVar[dict]
    arguments: tuple
    node = "busy"  # The one that drops off the network.
    hosts = ("control", "busy", "new")
    nothing_to_do = "No changes"

    def __init__(self, lab):
        self.lab, self.job, self._pid = lab, None, None

    @property
    def one_more(self):
        return self.arguments

    @property
    def phases_to_cut(self):
        return list(self.phases)

    def arrange(self):
        """Give it work to do, under a GPU job that cannot be requeued."""
        running = self.lab.on("control", "squeue -h -t RUNNING -w busy -o %i")
        self.job = running or self.lab.start_job("-w busy --gres=gpu:1", TRAINING)
        self._pid = wait_until(self._training)

    def went_through(self):
        raise AssertionError(f"{self.name} succeeded without {self.node}")

    def clear_the_way(self, phase=None):
        """Let the next run get as far as this phase, or to its end."""

    def await_end(self):
        """Of what goes on after the command."""

    def moment(self, phase):
        if self.phases[phase] is not WHILE_DPKG_RUNS:
            return self.phases[phase]
        sandbox = state.load(self.lab.name)
        log = power.live_root(sandbox, sandbox.host(self.node)) / "var/log/dpkg.log"

        def size():
            return log.stat().st_size if log.exists() else 0

        before = size()
        return lambda: size() > before

    def give_a_role_work(self):
        """Slurm's files alone are written too quickly to be cut in."""
        self.lab.on(self.node, "sudo rm -f /etc/logrotate.d/slurmd")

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
        self.give_a_role_work()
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
        self.give_a_role_work()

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


class Features(Command):
    """Teams, monitoring, mail, the report and the web site are turned on together."""

    name = "features"
    phases: ClassVar = {
        **LOOKING,
        "Preparing hosts": r"^changed: ",
        "Looking at the hosts (2)": "",
        "Placing what the new settings name": r"^changed: ",
        "Configuring hosts": SWITCHING["Configuring hosts"],
        "Starting Slurm": SWITCHING["Starting Slurm"],
        "Finishing on the hosts": "",
        "Putting users in their teams": "",
        "Verifying with real jobs": SWITCHING["Verifying with real jobs"],
    }
    arguments = ("install", "--yes")
    # It may stay off for longer than SlurmdTimeout, while so much is undone on the others.
    node = "new"

    @property
    def phases_to_cut(self):
        """`Change` cuts the same first phases. Without a node all would go through, and leave no phase to cut."""
        return [phase for phase in self.phases if phase not in LOOKING]

    def arrange(self):
        super().arrange()
        self._relay = Mailbox(self.lab)
        self.lab.configure(
            teams={"vision": {"members": ["admin"], "owns": "busy"}},
            monitoring={"enabled": True},
            notify={"mail": self._relay.settings},
            report={"to": ["dean@lab.example"]},
            web={"enabled": True},
        )

    def require_done(self):
        with self._relay:
            assert "serves https://" in self.lab.labslurm("verify")
        assert self.lab.on("control", "sinfo -h -p vision -o %N") == "busy"


class Update(Command):
    """A package that is safe under jobs, and a driver for the idle node, which then gets its turn."""

    name = "update"
    phases: ClassVar = {
        **LOOKING,
        "Asking apt": "",
        "Installing what is safe under running jobs": "",
        "Downloading the rest": "",
        "Verifying with real jobs": "",
        "Handing the roll to the controller": "",
    }
    arguments = ("update", "new", "--yes")
    node = "new"
    nothing_to_do = "There is nothing to install"
    version = 1

    def arrange(self):
        super().arrange()
        self.lab.on("new", "sudo install /dev/stdin /usr/local/sbin/offer", typed=OFFER)
        # Debian's own updates would make the runs differ from week to week.
        self.lab.as_root("new", "mv /etc/apt/sources.list /root")
        self._offer()
        self.lab.as_root("new", "apt-get -qq update; apt-get -qq install labtool nvidia-utils-999")

    def clear_the_way(self, phase=None):
        """A run that was cut may have handed its roll over, or installed all that there was."""
        self.await_end()
        self._offer()

    def _offer(self):
        self.version += 1
        self.lab.as_root("new", f"offer labtool {self.version}; offer nvidia-utils-999 {self.version}")

    def await_end(self):
        def is_over():
            roll = self.lab.json("status")["roll"]
            return not roll or all(node["stage"] == "done" for node in roll["nodes"].values())

        wait_until(is_over, 900, 5)
        wait_until(lambda: self.lab.on("control", "systemctl is-active labslurm-roll", status=None) != "active")

    def require_done(self):
        versions = self.lab.on("new", r"dpkg-query -Wf '${Version}\n' labtool nvidia-utils-999")
        assert versions.split() == [str(self.version)] * 2
        assert self.lab.open_cards("-w new --gres=gpu:1") == ["/dev/nvidia0"]
        self.lab.as_root("new", "mv /root/sources.list /etc/apt")


COMMANDS = (FirstInstall, AddNode, Change, RefreshGres, RotateKey)
# Too slow for the sample that CI takes.
LONG_COMMANDS = (Update, Features)
