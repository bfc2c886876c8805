"""kai's notebook, from the queue to its end, while the cluster changes around it. The tests run in order."""

import re
import ssl

import pytest
from lab import wait_until
from playwright.sync_api import expect
from remedies import finding

from labslurm.features.web import certificate

OPEN_CARDS = "import subprocess; said = subprocess.getoutput('whoami; cat /dev/nvidia[0-9]*'); kept = 6 * 7"
COUNT = "print(said.split()[0], 'opens', said.count('No such device'), 'not', said.count('not permitted'))"
# Until the status bar says so, JupyterLab drops a cell that it is told to run.
KERNEL_READY = "Python 3 (ipykernel) | Idle"


def notebook_job(lab, user="kai"):
    return lab.on("control", f"sudo squeue -h -u {user} -n web-notebook -t PD,R -o %i")


def run_cell(page, code):
    editor = page.locator(".jp-Notebook .jp-CodeCell .cm-content").last
    editor.click()
    page.keyboard.insert_text(code)
    expect(editor).to_have_text(code)
    page.keyboard.press("Shift+Enter")


@pytest.fixture(scope="module")
def tab(kai):
    """The one with JupyterLab."""
    return kai.context.new_page()


def test_a_notebook_waits_with_its_reason_and_keeps_its_place_when_the_hub_restarts(site, lab, kai, tab):
    blocker = site.submit("zoe", ["--gres=gpu:2", "-t30"])
    tab.goto("/hub/notebook")
    tab.get_by_label("For how long").select_option("2")
    expect(tab.locator("#offer-rtx3090")).to_contain_text("0 of 2 free")
    kai.open("notebook")
    assert kai.fits_a_phone()
    kai.page.goto("about:blank")
    for bad in ({"gpu": "rtx3090 --uid=0"}, {"count": "3"}, {"hours": "1; id"}):
        assert kai.post("notebook", **{"gpu": "rtx3090", "count": "1", "hours": "1"} | bad).status == 400
    tab.get_by_role("button", name="Start").click()
    expect(tab.locator("#why")).to_contain_text("gpu has no rtx3090 GPU free")
    assert kai.post("notebook", gpu="", hours="1").status == 303
    job = notebook_job(lab)
    assert lab.on("control", f"squeue -h -j {job} -o '%u %l'") == "kai 2:00:00"
    lab.on("control", "sudo systemctl stop labslurm-hub")
    expect(tab.locator("#offline")).to_be_visible()
    lab.on("control", f"sudo scancel {blocker}")
    wait_until(lambda: lab.job_state(job) == "RUNNING")
    lab.on("control", "sudo systemctl start labslurm-hub")
    tab.wait_for_url("**/user/kai/lab*", wait_until="commit")
    assert notebook_job(lab) == job


def test_it_runs_as_its_owner_and_opens_only_its_own_card(tab):
    tab.locator(".jp-LauncherCard[data-category=Notebook]").first.click()
    expect(tab.get_by_text(KERNEL_READY)).to_be_visible()
    run_cell(tab, f"{OPEN_CARDS}; {COUNT}")
    expect(tab.locator(".jp-OutputArea-output")).to_have_text("kai opens 1 not 1")


def test_it_offers_no_news_and_looks_for_no_update(tab):
    asked = tab.evaluate("performance.getEntriesByType('resource').map(it => it.name)")
    assert any("/lab/api/settings" in it for it in asked)
    assert not [it for it in asked if re.search("/lab/api/(news|update)", it)]
    assert tab.get_by_text("Jupyter news").count() == 0


def test_another_user_gets_nothing_from_it(ada, site, lab):
    ada.page.goto("/user/kai/lab")
    assert ada.page.url == f"{site.url}/hub/notebook"
    for path in ("kai/api", "kai/static/favicon.ico", "ada/../kai/api", "ada/%2e%2e/kai/api"):
        assert ada.context.request.get(f"/user/{path}", max_redirects=0).status == 424
    address = lab.on("gpu", "sudo ss -Hltnp | awk '/jupyterhub-sing/ {print $4}'")
    ask = f"""import http.client, ssl
server = http.client.HTTPSConnection("{address}", context=ssl._create_unverified_context())
server.request("GET", "/user/kai/api/contents")
print(server.getresponse().status)"""
    assert lab.on("gpu", "sudo -u zoe python3 -", typed=ask) == "403"
    claim = f"""import json, subprocess, urllib.request
credential = subprocess.check_output(["munge", "-s", json.dumps({{"notebook": {notebook_job(lab)}, "port": 60500}})])
urllib.request.urlopen("{site.url.replace("https", "http")}:299/hub/api/notebook-started", credential)"""
    assert "HTTP Error 409" in lab.on("gpu", "sudo -u ada python3 -", typed=claim, status=1)


def test_the_pages_say_when_slurm_is_down_and_the_notebook_goes_on(kai, lab):
    page = kai.open("cluster")
    lab.on("control", "sudo systemctl stop slurmctld")
    expect(page.locator("#troubles")).to_contain_text(re.compile(r"Slurm does not answer.*What you see is from"))
    expect(page.locator(".tile", has_text="kai")).to_be_visible()
    assert kai.context.request.get("/user/kai/api").status == 200
    lab.on("control", "sudo systemctl start slurmctld")
    expect(page.locator("#troubles")).to_be_hidden()


def test_doctor_finds_a_stopped_hub(lab):
    lab.on("control", "sudo systemctl stop labslurm-hub")
    assert "labslurm install" in finding(lab, "web-down")["remedy"]


def test_an_install_that_restarts_everything_ends_no_notebook(site, lab, tab):
    job, pair = notebook_job(lab), certificate.self_signed(["cluster.lab.example"])
    (lab.folder / "web.pem").write_text(pair.chain)
    (lab.folder / "web.key").write_text(pair.key)
    web = {"name": "cluster.lab.example", "certificate": "web.pem", "key": {"file": "web.key"}}
    web["always_take_passwords"] = True
    private = {"settings": {"PrivateData": "jobs,usage"}}
    said = site.install(web=site.settings["web"] | web, slurm=private, monitoring={"enabled": False}, idle_gpus={})
    assert pair.key.splitlines()[1] not in said
    assert ssl.get_server_certificate((site.url.removeprefix("https://"), 443)) == pair.chain
    assert notebook_job(lab) == job
    # Once it has reconnected, JupyterLab does not know the kernel's state until the next cell.
    expect(tab.get_by_text(re.compile(r"Python 3 \(ipykernel\) \| (Idle|Unknown)"))).to_be_visible()
    for dialog in tab.locator(".jp-Dialog").all():
        dialog.press("Escape")
    run_cell(tab, "print('kept', kept)")
    expect(tab.locator(".jp-OutputArea-output").last).to_have_text("kept 42")


def test_the_administrator_can_let_in_whom_sshd_asks_for_a_key(site):
    visitor = site.visitor("keys-only")
    assert not site.visitor().log_in("denied", site.password)
    visitor.page.close()


def test_the_pages_respect_private_data_and_do_without_monitoring(ada, kai, lab):
    job = notebook_job(lab)
    page = ada.open("cluster")
    expect(page.locator(".tile b")).to_have_text(["In use", "Free"])
    expect(page.locator("main")).to_contain_text("Monitoring is off")
    for path in ("cluster", "jobs", "usage"):
        assert not re.search("kai|zoe|web-notebook", ada.open(path).inner_text("main"))
    assert ada.context.request.get(f"/hub/jobs/{job}").status == 404
    expect(ada.open("health").locator("#alerts")).to_contain_text("Monitoring is off")
    expect(kai.open(f"jobs/{job}").locator("main")).to_contain_text("there are no plots")


def test_a_new_password_closes_the_way_to_the_notebook_and_ends_no_job(site, lab, kai, tab):
    tab.close()
    kai.page.goto("about:blank")
    job, earlier = notebook_job(lab), site.visitor("kai")
    earlier.page.close()
    assert earlier.context.request.get("/user/kai/api").status == 200
    lab.labslurm("user", "passwd", "kai", typed="an other pässword\n")
    kai.context.clear_cookies()
    assert kai.log_in("kai", "an other pässword")
    assert [it.context.request.get("/user/kai/api").status for it in (earlier, kai)] == [424, 200]
    assert notebook_job(lab) == job


def test_a_server_that_is_not_the_notebook_is_never_shown(kai, lab):
    """As when its job has just ended, and the hub does not know yet."""
    job = notebook_job(lab)
    address = lab.on("gpu", "sudo ss -Hltnp | awk '/jupyterhub-sing/ {print $4}'")
    lab.on("control", "sudo systemctl stop slurmctld")
    lab.on(
        "gpu", f"sudo kill -9 $(sudo scontrol listpids {job} | awk '$1 > 0 && $1 != \"PID\" {{print $1}}')", status=None
    )
    other = certificate.self_signed([f"job{job}.notebook.invalid"])
    lab.on("gpu", "cat >/tmp/other.pem", typed=other.key + other.chain)
    server = f"openssl s_server -www -accept {address} -cert /tmp/other.pem"
    lab.on("gpu", f"sudo systemd-run --unit=other-server -p Restart=on-failure -p RestartSec=1 {server}")
    wait_until(lambda: "openssl" in lab.on("gpu", "sudo ss -Hltnp"))
    assert kai.context.request.get("/user/kai/api").status == 503
    lab.on("gpu", "sudo systemctl stop other-server")
    lab.on("control", "sudo systemctl start slurmctld")


def test_a_notebook_follows_one_that_failed_to_load_and_is_stopped_from_its_page(kai, lab):
    page, settings = kai.open("notebook"), "/home/kai/.jupyter/jupyter_server_config.py"
    lab.on("gpu", f"sudo -u kai sh -c 'mkdir -p ~/.jupyter; cat >{settings}'", typed="import os; os._exit(1)")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#start .notice")).to_contain_text("Failed")
    lab.on("gpu", f"sudo rm {settings}")
    page.get_by_label("No GPU").check()
    page.get_by_role("button", name="Start").click()
    page.wait_for_url("**/user/kai/lab*", wait_until="commit")
    expect(kai.open("notebook").locator("#ready")).to_contain_text("with no GPU")
    page.get_by_text("Stop", exact=True).click()
    page.get_by_role("button", name="Yes, end it").click()
    expect(page.get_by_role("heading", name="Start a notebook")).to_be_visible()
    assert notebook_job(lab) == ""


def test_turning_it_off_leaves_nothing_and_ends_no_job(site, lab):
    job = lab.start_job("--gres=gpu:1")
    site.install(web={"enabled": False}, monitoring={"enabled": False}, idle_gpus={})
    left = "/opt/labslurm-{hub,jupyter}* /{etc,var/lib,etc/systemd/system}/labslurm-{hub,nginx}*"
    for host in ("control", "gpu"):
        assert lab.on(host, f"bash -O nullglob -c 'echo {left}'; ss -Hltn 'sport = 443 or sport = 299'") == ""
    assert lab.job_state(job) == "RUNNING"
