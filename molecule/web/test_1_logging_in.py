"""Nobody gets in who could not over SSH."""

import re
import socket
import ssl
from hashlib import sha256

from lab import wait_until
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
    stranger.page.close()


def test_the_site_refuses_whom_sshd_refuses(site, lab):
    local = ("plain", "expired", "shell-less", "denied", "keys-only", "changed", "removed", "barred")
    lab.on(
        "control",
        "sudo sh -e",
        typed=f"""for name in {" ".join(local)}; do useradd -m -s /bin/bash $name; done
        for name in root {" ".join(local)}; do echo "$name:{site.password}"; done | chpasswd
        chage -E 1 expired; usermod -s /usr/sbin/nologin shell-less
        cd /etc/ssh/sshd_config.d
        printf 'DenyUsers den*\\nMatch User keys-only\\nPasswordAuthentication no\\n' >00-lab.conf
        systemctl reload ssh""",
    )
    person, visitor = Person(lab), site.visitor()
    refused = [(name, site.password) for name in ("guest", "root", *local[1:5], "nobody-at-all")]
    for name, password in [*refused, ("kai", "a wrong one"), ("plain", site.password)]:
        over_ssh = person.run(name, password, "echo in") == "in"
        assert (visitor.log_in(name, password), over_ssh) == (name == "plain",) * 2, name
    visitor.page.close()


def test_where_sshd_takes_only_keys_the_site_says_so_for_any_password(site):
    visitor = site.visitor()
    for password in (site.password, "a wrong one"):
        assert not visitor.log_in("keys-only", password)
        expect(visitor.page.get_by_role("alert")).to_contain_text("administrator can set web.always_take_passwords")
    visitor.page.close()


def test_sessions_end_with_a_lock_a_removal_or_a_new_password(site, lab, kai):
    """One test, since the hub looks again only every 20 seconds."""
    visitors = {name: site.visitor(name) for name in ("zoe", "mia", "changed", "removed", "barred")}
    for name in visitors.keys() - {"zoe"}:
        visitors[name].page.goto("about:blank")
    lab.labslurm("user", "lock", "zoe")
    # By herself, so that nothing of labslurm's tells the hosts, and while she is logged in, so that sssd caches.
    lab.on("control", "sudo systemd-run --uid=mia --unit=logged-in -p PAMName=sshd sleep 3000")
    answers = (site.password, *["an other pässword"] * 2)
    assert "successfully" in Person(lab).run("mia", site.password, "passwd", answers=answers)
    lab.as_root(
        "control",
        "echo 'changed:an other pässword' | chpasswd; userdel removed; "
        "sed -i s/keys-only/keys-only,barred/ /etc/ssh/sshd_config.d/00-lab.conf",
    )
    expect(visitors["zoe"].page.get_by_role("heading", name="Log in")).to_be_visible()
    wait_until(lambda: not any(it.is_logged_in() for it in visitors.values()), 300, pause=2)
    assert kai.is_logged_in()
    assert not visitors["zoe"].log_in("zoe", site.password)
    assert visitors["mia"].log_in("mia", "an other pässword")
    lab.on("control", "sudo systemctl stop logged-in")
    lab.labslurm("user", "unlock", "zoe")
    for visitor in (*visitors.values(), site.visitor("zoe")):
        visitor.page.close()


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
