import json
import shlex

import pytest
from lab import wait_until

GRACE_SECONDS = 20
PEOPLE = ("ada", "sam", "pat", "cleo", "nora", "newt")
TEAMS = {
    "vision": {"members": ["ada"], "owns": "a", "shares": 2, "lead": "pi@lab.example"},
    "students": {"group": "students", "max_gpus_per_user": 4},
    "postdocs": {"members": ["pat", "ada"], "max_gpus_per_user": 8},
    "class": {"members": ["cleo", "newt"], "gpu_types": ["rtx3090"]},
}
SETTINGS = {
    "teams": TEAMS,
    "spare": {"grace_seconds": GRACE_SECONDS},
    "accounting": {"gpu_weights": {"rtxa6000": 2}},
}


class Teams:
    """ada is in vision, which owns a, and in postdocs. sam is a student, cleo is in the class, and nora in no team."""

    settings, grace_seconds = SETTINGS, GRACE_SECONDS

    def __init__(self, lab):
        self.lab = lab

    def install(self, status=0, **more):
        """Without `configure`, which sorts the teams."""
        (self.lab.folder / "labslurm.yml").write_text(json.dumps(SETTINGS | more))
        return self.lab.labslurm("install", "--yes", status=status)

    def run(self, user, line, host="control", **options):
        return self.lab.on(host, f"sudo -u {user} -H sh -c {shlex.quote(f'cd; {line}')}", **options)

    def submit(self, user, options="", script="sleep 3000"):
        return self.run(user, f"sbatch --parsable --mem=100M -c1 -o /dev/null {options} --wrap {shlex.quote(script)}")

    def start(self, user, options="", script="sleep 3000"):
        job = self.submit(user, options, script)
        self.expect(job, "State", "RUNNING")
        return job

    def show(self, job, fields):
        columns = ",".join(f"{field}:|" for field in fields.split())
        return " ".join(self.lab.on("control", f"squeue -ah -t all -j {job} -O '{columns}'").split("|")).strip()

    def expect(self, job, fields, values, seconds=120):
        wait_until(lambda: self.show(job, fields) == values, seconds, pause=1)

    def account_of(self, user):
        return self.lab.on("control", f"sacctmgr -nP show user {user} format=defaultaccount")

    def empty_queue(self):
        self.lab.on("control", "squeue -aho %A | xargs -r sudo scancel")
        wait_until(lambda: not self.lab.on("control", "squeue -ah"), pause=1)


@pytest.fixture(scope="session")
def before(lab):
    """The cluster with its people, and no teams yet."""
    for host in ("control", "a", "b"):
        accounts = "".join(f"useradd -mu {uid} {name}; " for uid, name in enumerate(PEOPLE, 5001))
        lab.as_root(host, f"{accounts}groupadd -fg 5100 students; gpasswd -a sam students")
    if not (lab.folder / "labslurm.yml").exists():
        lab.configure()
    lab.labslurm("install", "--yes")
    return Teams(lab)


@pytest.fixture
def teams(before):
    """With teams on. The queue is emptied after each test."""
    if before.lab.on("control", "ls /etc/labslurm-teams.json 2>/dev/null; true") == "":
        before.install()
    yield before
    before.empty_queue()
