"""A cluster as a lab would have built it from a blog post, and the jobs that are on it."""

import base64
from concurrent.futures import ThreadPoolExecutor

from lab import wait_until

APT = "export DEBIAN_FRONTEND=noninteractive; apt-get -qq update; apt-get -qq install -y --no-install-recommends"
# It runs until it is told to end, and then starts a step with whatever `srun` has become.
LONG_JOB = 'until [ -e /tmp/finish ]; do sleep 0.3; done; srun sh -c "echo step \\$CUDA_VISIBLE_DEVICES" >/tmp/long.out'


def as_root(lab, host, script):
    return lab.on(host, "sudo sh -e", typed=script)


def on_all(lab, script_for):
    hosts = list(lab.hosts())
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda host: as_root(lab, host, script_for(host)), hosts))


def put(path, content):
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
    return f"mkdir -p $(dirname {path}); base64 -d >{path} <<END\n{encoded}\nEND\n"


def names(lab):
    lines = "".join(f"{host['address']} {name}\n" for name, host in lab.hosts().items())
    return f"sed -i /^127.0.1.1/d /etc/hosts; printf '{lines}' >>/etc/hosts\n"


def await_idle(lab):
    wait_until(lambda: lab.on("control", "sinfo -h -o %T | sort -u", status=None) == "idle")


def program_of(lab, host, daemon):
    return lab.on(host, f"sudo readlink /proc/$(pgrep -xo {daemon})/exe")


def finish_both(lab, node, running, waiting):
    assert (lab.job_state(running), lab.job_state(waiting)) == ("RUNNING", "PENDING")
    lab.on(node, "touch /tmp/finish")
    wait_until(lambda: (lab.job_state(running), lab.job_state(waiting)) == ("COMPLETED", "COMPLETED"))
    return lab.on(node, "cat /tmp/long.out")
