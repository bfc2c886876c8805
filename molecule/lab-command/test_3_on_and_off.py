"""Another program of the same name, and turning both off, under a running job."""

from remedies import finding

THEIRS = "printf '#!/bin/sh\\necho theirs\\n' >{0}; chmod 755 {0}"
OURS = (
    "ls -d /usr/local/bin/*lab /usr/local/bin/apptainer /etc/*-lab.json /etc/motd.d/* /usr/local/libexec/labslurm/lab"
)


def test_another_lab_is_neither_replaced_nor_hidden_and_nothing_is_drained(lab, ada, settings):
    job = ada.wait_for(ada.submit("lab run -- sleep 3000"), "RUNNING")
    assert "No changes" in lab.labslurm("install")
    lab.as_root("control", THEIRS.format("/usr/local/bin/lab"))
    lab.as_root("gpu", THEIRS.format("/usr/bin/lab"))
    assert lab.json("plan")["drains"] == []
    lab.labslurm("install")
    for host in ("control", "gpu"):
        assert lab.on(host, "lab") == "theirs"
        assert "`labslurm-lab run" in lab.on(host, "labslurm-lab gpus")
        assert "  labslurm-lab gpus" in lab.on(host, "cat /etc/motd.d/*")
    assert finding(lab, "lab-name-taken")["severity"] == "warning"

    lab.configure(**{**settings, "software": {"lab_command": False}})
    assert lab.json("plan")["drains"] == []
    lab.labslurm("install", "--yes")
    assert lab.on("control", f"{OURS} 2>/dev/null", status=2) == "/usr/local/bin/lab"
    assert lab.on("gpu", f"{OURS} 2>/dev/null", status=2) == ""
    assert ada.state(job) == "RUNNING"
