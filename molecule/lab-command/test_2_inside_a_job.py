"""`lab code`, `lab notebook` and containers: each has the job's card and no other, and is closed to other users."""

import json
import re
import shlex
import subprocess
import urllib.error
import urllib.request

import pytest
from lab import wait_until

TRY_CARDS = "cat /dev/nvidia0 /dev/nvidia1 2>&1; true"
ONLY_THE_SECOND = ["cat: /dev/nvidia0: Operation not permitted", "cat: /dev/nvidia1: No such device or address"]
BUILD_IMAGE = """set -e; rm -rf /var/tmp/tree; mkdir -p /var/tmp/tree; cd /var/tmp/tree; mkdir etc dev proc sys tmp
    cp --parents -L /bin/sh /bin/cat $(ldd /bin/sh /bin/cat | grep -o '/lib[^ ]*') .; echo inside >etc/marker
    apptainer --silent build --force /var/tmp/tiny.sif ."""


def status_of(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


def test_ssh_lands_in_one_job_that_only_its_owner_can_enter(lab, ada, bob):
    lines = ada.types("lab code --gpus a6000:1 --time 1h --idle 1m").stdout
    # The inner ssh would read ~/.ssh/config.
    ada.config.write_text(lines.replace("ProxyCommand ssh ", f"ProxyCommand ssh -F {ada.config} ") + ada.own_settings)
    host = re.match(r"Host (\S+)", lines)[1]
    both = [
        subprocess.Popen(["ssh", "-F", ada.config, host, "echo $SLURM_JOB_ID"], stdout=subprocess.PIPE) for _ in "12"
    ]
    (job,) = {it.communicate(timeout=300)[0].decode().strip() for it in both}
    assert ada.types("squeue --me -ho %i").stdout.split() == [job]

    assert ada.ssh(host, TRY_CARDS).stdout.splitlines() == ONLY_THE_SECOND
    assert ada.ssh(host, "echo $CUDA_VISIBLE_DEVICES; nohup sleep 2999 >/dev/null 2>&1 &").stdout == "0\n"
    assert "sleep 2999" in ada.ssh("-tt", host, typed="pgrep -a sleep; exit\n").stdout

    entering = f"srun --jobid={job} --overlap labslurm-lab code --part=visit"
    assert "ermission denied" in bob.types(entering, status=1).stderr
    knock = (
        "import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
        f" s.connect('\\0labslurm-lab-{job}'); print(s.recv(9))"
    )
    assert lab.on("gpu", f"sudo -u bob timeout 60 python3 -c {shlex.quote(knock)}") == "b''"
    ada.wait_for(job, "COMPLETED")


def test_a_notebook_opens_through_its_tunnel_and_only_with_its_token(lab, ada, bob, environment):
    assert "pip install jupyterlab" in ada.types("lab notebook", status=1).stderr
    # A user's own settings must not open it to the others.
    careless = json.dumps({"ServerApp": {"token": ""}, "IdentityProvider": {"token": ""}})
    settings = f"mkdir -p ~/.jupyter; echo {shlex.quote(careless)} >~/.jupyter/jupyter_server_config.json"
    ada.types(f"srun sh -c {shlex.quote(settings)}")
    said = ada.types(f"{environment}; lab notebook --gpus a6000").stdout
    assert ada.types("lab notebook").stdout == said
    job, token = re.search(r"job (\d+)", said)[1], re.search(r"token=(\w+)", said)[1]
    url, tunnel = re.search(r"(http://\S+)/lab", said)[1], shlex.split(re.search(r"ssh (-N .*)", said)[1])
    with subprocess.Popen(["ssh", "-F", ada.config, *tunnel]) as forwarding:
        try:
            assert wait_until(lambda: status_of(f"{url}/api/kernels")) == 403
            assert status_of(f"{url}/lab?token={token}") == 200
        finally:
            forwarding.terminate()
    assert token not in bob.types(f"scontrol -d show job {job}; sacct -aj {job} -Po SubmitLine").stdout
    assert token not in lab.as_root("gpu", f"ps -eww -o args; cat /home/ada/lab-notebook-{job}.out")
    assert f"/job_{job}/" in lab.on("gpu", "cat /proc/$(pgrep -u ada -f bin/jupyter-lab)/cgroup")
    bob.types(f"srun --jobid={job} --overlap labslurm-lab notebook --part=visit", status=1)


def test_a_container_opens_only_the_jobs_card_and_leaves_the_home_alone(lab, ada, settings):
    if not settings["software"]["containers"]:
        pytest.skip("this machine has no micromamba to fetch Apptainer with")
    ada.types(BUILD_IMAGE)
    ada.types(f"srun sh -c {shlex.quote(BUILD_IMAGE)}")
    script = shlex.quote(f"cat /etc/marker; {TRY_CARDS}")
    job = ada.submit(f"cd /var/tmp; lab run --gpus a6000 --image tiny.sif --name boxed -- sh -c {script}")
    ada.wait_for(job, "COMPLETED")
    assert lab.as_root("gpu", f"grep -v '^INFO\\|^WARNING' /var/tmp/boxed-{job}.out").splitlines() == [
        "inside",
        *ONLY_THE_SECOND,
    ]
    plain = ada.types(f"srun --gres=gpu:rtxa6000:1 apptainer exec --nv /var/tmp/tiny.sif sh -c {script}")
    assert plain.stdout.splitlines() == ["inside", *ONLY_THE_SECOND]
    assert ada.types("ls -d /var/cache/labslurm-apptainer/$(id -u)/cache; test ! -e ~/.apptainer/cache").stdout
