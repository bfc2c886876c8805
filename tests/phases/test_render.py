import pytest
import typer
from typer.testing import CliRunner

from labslurm.cli.render import render
from labslurm.errors import HardwareError, InputError
from labslurm.facts.folder import load_host_facts, save_host_facts
from labslurm.facts.gpus import SmiOutput
from labslurm.facts.pci import PciDevice

SLURMD_C = "NodeName=oak CPUs=8 Boards=1 SocketsPerBoard=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=32000\n"
XML = """<nvidia_smi_log><attached_gpus>1</attached_gpus><gpu id="00000000:01:00.0">
<product_name>Tesla T4</product_name><uuid>GPU-1</uuid><minor_number>3</minor_number>
<processes><process_info><pid>77</pid><process_name>thesis.py</process_name></process_info></processes>
</gpu></nvidia_smi_log>"""
PCI = [PciDevice("0000:01:00.0", "0x10de", "0x030200", "nvidia")]


@pytest.fixture
def run(tmp_path):
    def invoke(compute="n1"):
        (tmp_path / "hosts.ini").write_text(f"[controller]\nhead ansible_host=192.0.2.1\n[compute]\n{compute}\n")
        app = typer.Typer()
        app.command()(render)
        flags = ["-i", tmp_path / "hosts.ini", "--facts", tmp_path / "facts", "--out", tmp_path / "out"]
        CliRunner().invoke(app, list(map(str, flags)), catch_exceptions=False)
        return {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}

    return invoke


def write(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def save(tmp_path, name, smi):
    identity = {"name": name, "address": "192.0.2.7", "hostname": f"{name}-own"}
    save_host_facts(tmp_path / "facts", name, slurmd_c=SLURMD_C, smi=smi, pci=PCI, **identity)


@pytest.mark.parametrize(
    ("host", "line"), [("n1.lab.example", "n1 NodeAddr=n1.lab.example"), ("192.0.2.5", "oak NodeAddr=192.0.2.5")]
)
def test_the_two_plain_files_are_enough(tmp_path, run, host, line):
    write(tmp_path / "facts" / host, {"slurmd-C.txt": SLURMD_C, "nvidia-smi.xml": XML})
    files = run(host)
    assert set(files) == {"slurm.conf", "gres.conf", "cgroup.conf"}
    assert f"NodeName={line} " in files["slurm.conf"]
    assert "Type=t4 File=/dev/nvidia3" in files["gres.conf"]


def test_saved_facts_render_and_hold_no_processes(tmp_path, run):
    save(tmp_path, "head", None)
    save(tmp_path, "n1", SmiOutput(0, XML))
    conf = run()["slurm.conf"]
    assert "SlurmctldHost=head-own(192.0.2.7)" in conf
    assert "Gres=gpu:t4:1" in conf
    assert not any("thesis" in path.read_text() for path in (tmp_path / "facts" / "n1").iterdir())


def test_saving_again_leaves_nothing_stale(tmp_path):
    for smi in (SmiOutput(18, "out", "err"), SmiOutput(None, ""), None):
        save(tmp_path, "n1", smi)
        facts = load_host_facts(tmp_path / "facts", "n1")
        assert (facts.smi, list(facts.pci)) == (smi, PCI)


@pytest.mark.parametrize(
    ("files", "error", "cause"),
    [
        ({}, InputError, "n1.*slurmd-C.txt"),
        ({"slurmd-C.txt": "garbage"}, HardwareError, "n1: `slurmd -C`"),
        ({"slurmd-C.txt": SLURMD_C, "nvidia-smi.xml": ""}, HardwareError, "n1: nvidia-smi"),
        ({"slurmd-C.txt": SLURMD_C, "nvidia-smi.xml": "No devices were found"}, HardwareError, "No devices"),
        ({"slurmd-C.txt": SLURMD_C, "nvidia-smi.status": "timeout"}, HardwareError, "in time"),
        ({"slurmd-C.txt": SLURMD_C, "nvidia-smi.status": "?"}, InputError, "exit code"),
        ({"slurmd-C.txt": SLURMD_C, "pci.json": "[{}]"}, InputError, "pci.json"),
        ({"slurmd-C.txt": SLURMD_C, "host.json": '{"address": "a\\nProlog=x"}'}, InputError, "not an address"),
    ],
)
def test_an_error_writes_nothing(tmp_path, run, files, error, cause):
    write(tmp_path / "facts" / "n1", files)
    with pytest.raises(error, match=cause):
        run()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("versions", "named", "keeps_cores"),
    [
        (["slurm 22.05.8"], "", False),
        (["slurm-wlm 21.08.5"], "", False),
        (["slurm 24.11.5", "slurm 23.11.4"], "", False),
        (["slurm 24.11.5"], "", True),
        (["slurm 99.05.0"], "", True),
        (["slurm 22.05.8"], 'slurm: {version: "24.11"}', True),
    ],
)
def test_the_files_suit_the_oldest_slurm_on_the_hosts(tmp_path, run, versions, named, keeps_cores):
    hosts = {f"n{number}": version for number, version in enumerate(versions)}
    for host, version in hosts.items():
        write(
            tmp_path / "facts" / host, {"slurmd-C.txt": SLURMD_C, "nvidia-smi.xml": XML, "slurm-version.txt": version}
        )
        (tmp_path / "facts" / host / "host.json").write_text(f'{{"hostname": "{host}"}}')
    (tmp_path / "labslurm.yml").write_text(named)
    assert ("RestrictedCoresPerGPU" in run("\n".join(hosts))["slurm.conf"]) == keeps_cores


def test_a_version_file_without_a_version_is_refused(tmp_path, run):
    write(tmp_path / "facts/n1", {"slurmd-C.txt": SLURMD_C, "slurm-version.txt": "command not found"})
    with pytest.raises(InputError, match=r"slurm-version\.txt names no version of Slurm"):
        run()
