import pytest
from lab import wait_until

STEPS = (
    "until [ -e /tmp/finish ]; do (srun --overlap true || touch /tmp/failed) & sleep 3; done; wait; ! rm /tmp/failed"
)
UNHARMED = {"PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "COMPLETED"}


class Load:
    """A queue that never empties: short jobs, a long one that keeps starting steps, a waiting one, a reservation."""

    def __init__(self, lab):
        self.lab = lab
        self.configure()
        lab.labslurm("install")
        for host in lab.hosts():
            lab.on(host, "sudo useradd --uid 2001 --user-group ada")
        self.long = self.submit("-w a --gres=gpu:1 -t 100", STEPS)
        wait_until(lambda: lab.job_state(self.long) == "RUNNING")
        self.waiting = self.submit("-w a --gres=gpu:2 -t 1 --nice=100000", "true")
        self.short = self.submit("--array=1-1000 -t 10", "srun sleep 3")
        lab.on("control", "sudo scontrol create reservation=class users=ada nodes=b start=now+3hours duration=60")

    def submit(self, options, script):
        sbatch = "sbatch --parsable --no-requeue -J load -D /tmp -o /tmp/load-%j.out -c1 --mem=200M"
        return self.lab.on("control", f"sudo -u ada {sbatch} {options} --wrap '{script}'")

    def configure(self, settings=(), slurm=(), **more):
        """Slurm remembers every job to the end."""
        self.lab.configure(slurm={"settings": {"MinJobAge": 7200, **dict(settings)}, **dict(slurm)}, **more)

    def install(self, status=0, **settings):
        self.configure(**settings)
        return self.lab.labslurm("install", "--yes", status=status)

    def states(self):
        return self.lab.on("control", "squeue -ah -t all -n load -o %T").split()

    def check(self):
        done = self.states().count("COMPLETED")
        wait_until(lambda: self.states().count("COMPLETED") > done, 60)
        said = "".join(self.lab.on(host, "cat /tmp/load-*.out | sort | uniq -c | tail", status=None) for host in "ab")
        assert set(self.states()) <= UNHARMED, said
        assert self.lab.on("a", "ls /tmp | grep -x failed", status=None) == "", said
        assert "labslurm" not in said
        assert "class" in self.lab.on("control", "scontrol show reservations")


@pytest.fixture(scope="session")
def load(lab):
    return Load(lab)


@pytest.fixture(autouse=True)
def no_job_is_harmed(load):
    yield
    load.check()
