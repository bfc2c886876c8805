"""Nobody gets in who could not over SSH."""

import re
import socket
import ssl
from hashlib import sha256

from person import Person
from playwright.sync_api import expect

PAGES = ("cluster", "notebook", "jobs", "jobs/1", "usage", "health", "health/gpu")


def test_the_install_tests_the_site_and_says_what_a_browser_will_show(site, lab):
    assert f"passed     control: serves {site.url}/" in site.installed
    assert "passed     gpu: a job has Jupyter's Python and reaches the hub" in site.installed
    served = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate((site.url.removeprefix("https://"), 443)))
    assert "Your connection is not private" in site.installed
    assert sha256(served).digest().hex(":").upper() in re.sub(r"\s", "", site.installed)
    assert "No changes" in lab.labslurm("install")


def test_the_package_of_nginx_is_left_for_the_lab_to_turn_on(site, lab):
    assert lab.on("control", "systemctl is-enabled nginx; systemctl is-active nginx", status=3) == "disabled\ninactive"


def test_every_page_needs_a_login_and_follows_it(site):
    stranger = site.visitor()
    for path in (*(f"/hub/{page}" for page in PAGES), "/user/kai/lab", "/", "/hub/usage"):
        stranger.page.goto(path)
        assert "/hub/login" in stranger.page.url
    assert stranger.fits_a_phone()
    stranger.page.get_by_label("Name").fill("zoe")
    stranger.page.get_by_label("Password").fill(site.password)
    stranger.page.keyboard.press("Enter")
    expect(stranger.page.get_by_role("heading", level=1)).to_contain_text("Usage")
    stranger.page.get_by_role("link", name="Log out").click()
    assert "/hub/login" in stranger.open("cluster").url
    assert "__Host-labslurm-visitor" not in [it["name"] for it in stranger.context.cookies()]


def test_the_site_refuses_whom_sshd_refuses(site, lab):
    local = ("plain", "expired", "shell-less", "denied")
    lab.on(
        "control",
        "sudo sh -e",
        typed=f"""for name in {" ".join(local)}; do useradd -m -s /bin/bash $name; done
        for name in root {" ".join(local)}; do echo "$name:{site.password}"; done | chpasswd
        chage -E 1 expired; usermod -s /usr/sbin/nologin shell-less
        printf 'DenyUsers den*\\nPasswordAuthentication yes\\n' >/etc/ssh/sshd_config.d/00-lab.conf
        systemctl reload ssh""",
    )
    person, visitor = Person(lab), site.visitor()
    refused = [(name, site.password) for name in ("guest", "root", *local[1:], "nobody-at-all")]
    for name, password in [*refused, ("kai", "a wrong one"), ("plain", site.password)]:
        over_ssh = person.run(name, password, "echo in") == "in"
        assert (visitor.log_in(name, password), over_ssh) == (name == "plain",) * 2, name


def test_a_locked_account_loses_its_session(site, lab):
    zoe = site.visitor("zoe")
    lab.labslurm("user", "lock", "zoe")
    expect(zoe.page.get_by_role("heading", name="Log in")).to_be_visible()
    assert not zoe.log_in("zoe", site.password)
    lab.labslurm("user", "unlock", "zoe")
    zoe.page.close()
    site.visitor("zoe").page.close()


def test_the_hub_gives_no_token_and_starts_no_server_by_its_own_api(kai):
    token = next(it["value"] for it in kai.context.cookies() if it["name"] == "_xsrf")
    for path in ("users/kai/tokens", "users/kai/server", "users/ada/server", "shares/kai/"):
        assert kai.context.request.post(f"/hub/api/{path}", headers={"X-XSRFToken": token}).status in (403, 404)
    assert kai.context.request.post("/hub/api/notebook-started", data="MUNGE:nonsense:").status == 401


def test_passwords_are_taken_only_by_the_login_page(site):
    api = site.visitor().context.request
    tries = [{"auth": {"username": "kai", "password": password}} for password in (site.password, "a wrong one")]
    right, wrong = (api.post("/hub/api/users/kai/tokens", data=it) for it in tries)
    assert (right.status, right.text()) == (403, wrong.text())


def test_only_the_hosts_of_the_cluster_may_call_the_hub_without_tls(site):
    with socket.create_connection((site.url.removeprefix("https://"), 299), timeout=30) as connection:
        connection.sendall(b"GET /hub/api/ HTTP/1.0\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 403"
