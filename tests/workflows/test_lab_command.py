import hashlib
import json
import zipfile

import pytest

LAB, OWN_NAME, THEIRS = "/usr/local/bin/lab", "/usr/local/bin/labslurm-lab", b"#!/another/program\n"


def given(lab, host):
    return {key.removeprefix("lab_command_"): it for key, it in lab.world.hosts[host].roles["lab_command"].items()}


def test_a_node_that_is_added_gets_it_too(lab):
    lab.run("add-node new")
    for host in ("head", "a", "new"):
        assert given(lab, host)["programs"] == [OWN_NAME, LAB]
        assert json.loads(given(lab, host)["site"])["cluster"] == "lab"


def test_another_lab_is_left_alone_by_install_and_uninstall(bare):
    bare.world.hosts["a"].files[LAB] = bare.world.hosts["b"].files["/usr/bin/lab"] = THEIRS
    bare.run("install")
    assert [(given(bare, it)["programs"], given(bare, it)["absent"]) for it in "ab"] == [
        ([OWN_NAME], []),
        ([OWN_NAME], [LAB]),
    ]
    assert "lab-name-taken" in {finding["id"] for finding in bare.json("doctor")["findings"]}
    bare.world.hosts["head"].files[LAB] = b"ours"
    bare.run("uninstall --cluster lab")
    assert [LAB in bare.world.hosts[it].files for it in ("a", "head")] == [True, False]


def test_it_goes_off_and_on_under_a_job(lab):
    lab.start_job("a")
    for is_on in (False, True):
        lab.configure(software={"lab_command": is_on})
        assert lab.json("plan")["drains"] == []
        lab.run("install --yes")
        assert given(lab, "a").get("enabled", True) == is_on
        assert "No changes" in lab.run("install")


@pytest.fixture
def package(lab):
    with zipfile.ZipFile(lab.folder / "own.conda", "w") as archive:
        archive.writestr("metadata.json", "{}")
    return {"path": "own.conda", "sha256": hashlib.sha256((lab.folder / "own.conda").read_bytes()).hexdigest()}


def test_containers_go_on_under_a_job_and_leave_a_hosts_own_apptainer(lab, package):
    lab.start_job("a")
    lab.world.hosts["b"].files["/usr/bin/apptainer"] = THEIRS
    lab.configure(software={"containers": package})
    assert lab.json("plan")["drains"] == []
    assert "a job runs a container" in lab.run("install")
    assert [name for name, host in lab.world.hosts.items() if "apptainer" in host.roles] == ["head", "a"]
    assert "No changes" in lab.run("install")
    lab.run("rollback --yes")
    assert lab.world.hosts["a"].roles["apptainer"]["apptainer_prefix"] == ""


def test_a_package_that_is_not_the_pinned_one_is_refused(lab, package):
    lab.configure(software={"containers": {"path": package["path"]}})
    assert "wrong digest" in lab.run("install", status=2)


def test_without_a_conda_client_the_file_to_fetch_is_named(lab):
    for name in ("PATH", "MAMBA_EXE", "CONDA_EXE"):
        lab.patch.setenv(name, str(lab.folder))
    lab.configure(software={"containers": True})
    said = " ".join(lab.run("install", status=2).split())
    assert "download apptainer-" in said
    assert "software.containers.path" in said
