"""The wheel and the sdist each install a cluster, far from the checkout."""

PIP = "python3 -m venv env && env/bin/pip install --quiet /srv/goods/dist/"
ODD = '{{ 7*7 }} "it\'s" [bold]'
SMI = f"""#!/usr/bin/python3
import subprocess, sys
answer = subprocess.run(["/usr/bin/nvidia-smi", *sys.argv[1:]], stdout=subprocess.PIPE, text=True)
print(answer.stdout.replace("RTX 3090", {f"RTX 3090 {ODD}{chr(10)}Prolog=/x"!r}), end="")
sys.exit(answer.returncode)
"""


def test_the_wheel_on_python_3_13_with_a_host_whose_facts_look_like_code(lab, desk_on):
    lab.on("odd", "sudo install /dev/stdin /usr/local/bin/nvidia-smi", typed=SMI)
    lab.on("odd", "sudo tee -a /etc/hosts", typed=f"# {ODD} \x1b]0;title\x07\n")
    lab.on("odd", "sudo tee -a /etc/os-release", typed=f"PRETTY_NAME={ODD}\n")
    desk = desk_on("desk13")
    desk.run(f"{PIP}*.whl")
    assert desk.run("env/bin/python -V").startswith("Python 3.13")
    newest = desk.run("ls /srv/goods/wheels | grep -oP 'ansible_core-\\K[0-9.]+' | sort -V | tail -1")
    assert f"ansible-core=={newest}" in desk.run("env/bin/pip freeze").split()
    assert not newest.startswith("2.19.")

    host = f"odd ansible_host={lab.hosts()['odd']['address']}"
    output = desk.install_cluster("env/bin/labslurm", host, "ansible_user=admin")
    assert "odd: a job with gpu:rtx3090_7_7_it_s_bold_prolog_x:1 opens its own and no other" in output
    assert "\x1b" not in output
    assert "{{ 7*7 }}" in lab.on("odd", "cat /etc/slurm/accepted-gpus.json")
    assert f"# {ODD}" in lab.on("odd", "cat /etc/hosts")
    assert "Prolog=/x" not in lab.on("odd", "sudo sh -c 'cat /etc/slurm/*.conf'")

    lab.on("odd", "sudo xargs -0 scontrol update NodeName=odd State=DRAIN", typed=f"Reason={ODD}\x1b[2J\nNodeName=x")
    status = desk.run("env/bin/labslurm status; env/bin/labslurm doctor", status=None)
    assert status.count(ODD) == 2
    assert "\x1b" not in status
    assert "Nodes: 1 drained." in status


def test_the_sdist_on_the_controller_itself(lab, desk_on):
    desk = desk_on("solo")
    lab.on("solo", "sudo tee /etc/sudoers.d/ada", typed="ada ALL=(ALL) NOPASSWD: ALL\n")
    # Without a key she cannot log in here, so all that follows is local.
    desk.run(f"rm .ssh/id_ed25519; {PIP}*.tar.gz")
    output = desk.install_cluster("env/bin/labslurm", "solo ansible_connection=local")
    assert "srun from solo as ada" in output
    assert "a job with gpu:t4:1 opens its own and no other" in output
    assert desk.run("env/bin/labslurm ssh -- srun whoami") == "ada"
    assert desk.run("find . -user root") == ""


def test_a_sudo_password_on_the_controller_itself(lab):
    lab.on("solo", "sudo chpasswd", typed="ada:open sesame\n")
    lab.on("solo", "sudo tee /etc/sudoers.d/ada", typed="ada ALL=(ALL) ALL\n")
    lab.on("solo", "sudo tee ~ada/labslurm.yml", typed="slurm: {settings: {MaxArraySize: 77}}\n")
    install = "cd /home/ada; sudo -Hu ada env/bin/labslurm install"
    assert "sudo needs a password" in lab.on("solo", install, status=1)
    lab.on("solo", f"{install} -K", typed="open sesame\n")
    assert lab.on("solo", "scontrol show config | grep MaxArraySize").split()[-1] == "77"
