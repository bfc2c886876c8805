"""A sandbox and the cluster on it, driven through the command line as a user would."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

from labslurm.sandbox import access, power, state

PROGRAM = Path(sys.executable).with_name("labslurm")
# Ubuntu 22.04's key exchange. Debian's own takes a tenth of a second, and the scenarios log in thousands of times.
QUICK_LOGIN = "-oKexAlgorithms=curve25519-sha256"


def wait_until(condition, seconds=120, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return answer


class Lab:
    def __init__(self, name):
        self.name = name
        self.folder = Path("/var/lib/labslurm-sandbox", name)
        self.inventory = self.folder / "hosts.ini"
        self.program = PROGRAM
        self.variables = {"LABSLURM_SANDBOX": name, "COLUMNS": "200", "ANSIBLE_SSH_EXTRA_ARGS": QUICK_LOGIN}

    def spawn(self, *arguments, program=None, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, **variables):
        return subprocess.Popen(
            [program or self.program, *map(str, arguments)],
            cwd=self.folder if self.folder.is_dir() else "/",
            env={**os.environ, **self.variables, **variables},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
            # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def labslurm(self, *arguments, status=0, typed="", **options):
        """Run a command beside the sandbox's hosts.ini, and return all that it printed."""
        process = self.spawn(*arguments, stdin=subprocess.PIPE, **options)
        output, errors = process.communicate(typed, timeout=1200)
        assert status in (None, process.returncode), f"{arguments} gave {process.returncode}:\n{output}{errors or ''}"
        assert "Traceback" not in output or arguments[0] == "sandbox", output
        assert "internal error" not in output + (errors or ""), output
        return output.strip()

    def json(self, *arguments, status=0, **variables):
        return json.loads(self.labslurm(*arguments, "--json", status=status, stderr=subprocess.PIPE, **variables))

    def sandbox(self, *arguments, **options):
        return self.labslurm("sandbox", *arguments, program=PROGRAM, **options)

    def on(self, host, line, status=0, typed=""):
        """What `labslurm sandbox ssh` runs, without starting Python for each of a scenario's hundreds of calls."""
        sandbox = state.load(self.name)
        ssh, *rest = access.ssh_command(sandbox, sandbox.host(host), [line])
        argv = [ssh, QUICK_LOGIN, *rest]
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(argv, input=typed, text=True, timeout=1200, check=False, **merged)
        assert status in (None, done.returncode), f"{host}: `{line}` gave {done.returncode}:\n{done.stdout}"
        return done.stdout.strip()

    def as_root(self, host, line, status=0):
        """Also on a lived-in host, whose sudo may ask for a password and whose shell may print a banner."""
        script = shlex.quote(f"exec </dev/null; umask 022; export LC_ALL=C.UTF-8 LANGUAGE=; echo BEGIN; {line}")
        output = self.on(host, f"sudo -S sh -c {script}", status, typed=f"{state.SUDO_PASSWORD}\n")
        return output.partition("BEGIN")[2].strip()

    def hosts(self):
        return {host["name"]: host for host in json.loads(self.sandbox("list", "--json"))}

    def configure(self, **settings):
        (self.folder / "labslurm.yml").write_text(yaml.safe_dump(settings))

    def node(self, name):
        """A node's state and reason."""
        return self.on("control", f"sinfo --all -hN -n {name} -o '%T %E' | sort -u")

    def submit(self, options, script="sleep 3000"):
        return self.on("control", f"sbatch --parsable --no-requeue -D /tmp -o /dev/null {options} --wrap '{script}'")

    def start_job(self, options, script="sleep 3000"):
        job = self.submit(f"--mem=100M {options}", script)
        wait_until(lambda: self.job_state(job) == "RUNNING")
        return job

    def job_state(self, job):
        return self.on("control", f"squeue --all -h -t all -j {job} -o %T")

    def open_cards(self, options):
        """The device files that a job with these options may open."""
        output = self.on("control", f"srun -I60 --mem=100M {options} sh -c 'cat /dev/nvidia[0-9]* 2>&1; true'")
        return [line.split(": ")[1] for line in output.splitlines() if line.endswith("No such device or address")]

    def daemon_starts(self, *hosts):
        """Not by the process, which from Slurm 23.11 a reconfigure replaces."""
        line = "systemctl show --value -p InvocationID slurmctld slurmd munge"
        return {host: self.on(host, line) for host in hosts}

    def cable_fast_network(self):
        """Between the hosts a and b, as 10.77.0.0/24."""
        sandbox = state.load(self.name)
        first, second = (str(power.init_pid(sandbox, sandbox.host(name))) for name in "ab")
        cable = ["ip", "link", "add", "fast1", "netns", first, "type", "veth", "peer", "name", "fast2", "netns", second]
        subprocess.run(cable, check=True)
        for number, host in enumerate("ab", 1):
            self.on(host, f"sudo ip address add 10.77.0.{number}/24 dev fast{number}")
            self.on(host, f"sudo ip link set fast{number} up")
