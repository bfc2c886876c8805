"""The feature's decisions. molecule/web runs its roles."""

import pytest
from in_memory import commands, roles
from in_memory.machine import output

from labslurm.errors import LabslurmError
from labslurm.features.web import certificate, site, wheels
from labslurm.transport import pip_download

ON = {"enabled": True}


class Hosts:
    """The in-memory hosts' answers to this feature, and the wheels that were asked for."""

    def __init__(self, lab):
        self.more, self.chains, self.downloads, self._usual = {}, {}, [], commands.run
        lab.patch.setattr(commands, "run", self._run)
        lab.patch.setattr(pip_download, "download", lambda pins, python, *_: self.downloads.append(python))
        lab.patch.setitem(roles.SERVICES, site.HUB, [site.HUB_SERVICE])
        lab.patch.setitem(roles.SERVICES, site.PROXY, [site.PROXY_SERVICE])

    def _run(self, world, host, argv, **rest):
        line = " ".join(argv)
        if wheels.SHOW_PLATFORM in argv:
            name = host.roles.get(site.JUPYTER, {}).get("jupyter_name", "")
            if given := host.roles.get(site.PROXY, {}).get("web_proxy_certificate"):
                self.chains[host.name] = given
            shown = f"platform 3.11.2 x86_64 glibc 2.36\nenvironment {name}\n{self.more.get(host.name, '')}\n"
            return output(shown + self.chains.get(host.name, ""))
        if "/hub/login" in line:
            return output(code=site.HUB_SERVICE not in host.active, stderr="its login page gives 503")
        if "/hub/api/" in line:
            return output("".join(f"hub {name} 200\n" for name in world.hosts))
        return self._usual(world, host, argv, **rest)


@pytest.fixture
def hosts(lab):
    return Hosts(lab)


def give_certificate(lab, key_of=None, **options):
    pair = certificate.self_signed(["cluster.lab.example"], **options)
    (lab.folder / "web.pem").write_text(pair.key + pair.chain)
    (lab.folder / "web.key").write_text((key_of or pair).key)
    lab.configure(web={**ON, "name": "cluster.lab.example", "certificate": "web.pem", "key": {"file": "web.key"}})
    return pair


def test_it_is_turned_on_and_off_under_a_job_and_reaches_a_later_node(lab, hosts):
    job, machines = lab.start_job("a"), lab.world.hosts
    lab.configure(web=ON)
    assert "lets people log in with their password" in " ".join(lab.run("plan").split())
    assert hosts.downloads == []
    assert "fingerprint" in lab.run("install --yes")
    assert "No changes" in lab.run("install")
    lab.run("add-node new --yes")
    assert hosts.downloads == ["3.11.2"]
    assert machines["new"].roles[site.JUPYTER]["jupyter_wheels"].endswith(".tar")
    assert "new" in machines["head"].roles[site.HUB]["web_hub_settings"]["node_addresses"]
    lab.configure()
    lab.run("install --yes")
    assert all(it.roles[site.JUPYTER] == {"jupyter_enabled": False} for it in machines.values())
    assert not {site.HUB_SERVICE, site.PROXY_SERVICE} & machines["head"].active
    assert job in lab.world.slurm.jobs


def test_each_python_gets_its_own_wheels(lab, hosts):
    hosts.more["b"] = "platform 3.10.12 aarch64 glibc 2.35"
    lab.configure(web=ON)
    lab.run("install --yes")
    assert sorted(hosts.downloads) == ["3.10.12", "3.11.2"]


@pytest.mark.parametrize(
    ("web", "shown", "cause"),
    [
        ({"host": "a"}, "", "neither a login host"),
        ({"host": "elsewhere"}, "", "web.host is elsewhere"),
        ({}, "taken 443 apache2", "apache2 listens on port 443"),
        ({}, "platform 3.8.10 x86_64 glibc 2.31", "3.10 or later"),
    ],
)
def test_what_stands_in_the_way_is_refused_before_any_change(lab, hosts, web, shown, cause):
    hosts.more["head"], before = shown, lab.world.changes
    lab.configure(web=ON | web)
    assert cause in " ".join(lab.run("install --yes", status=1).split())
    assert lab.world.changes == before


def test_without_a_way_to_the_wheels_no_host_is_changed(lab, hosts):
    def fail(*_):
        raise LabslurmError("the wheels cannot be fetched", "Try again.")

    lab.patch.setattr(pip_download, "download", fail)
    lab.configure(web=ON)
    assert "cannot be fetched" in lab.run("install --yes", status=1)
    assert not any(site.JUPYTER in it.roles for it in lab.world.hosts.values())
    assert list((lab.folder / "home/labslurm").glob("*jupyter*")) == []


def test_a_given_key_is_read_once_and_never_shown(lab, hosts):
    pair = give_certificate(lab)
    said = lab.run("plan --json") + lab.run("install --yes --verbose")
    head = lab.world.hosts["head"]
    assert head.roles[site.PROXY]["web_proxy_certificate"] == pair.chain
    assert head.roles[site.PROXY]["web_proxy_key"] == pair.key
    assert pair.key.splitlines()[1] not in said + head.text("/var/lib/labslurm/record.json")
    (lab.folder / "web.key").unlink()
    assert "No changes" in lab.run("install")


def test_the_key_of_another_certificate_is_refused(lab, hosts):
    give_certificate(lab, key_of=certificate.self_signed(["other"]))
    assert "is not the key of" in lab.run("install --yes", status=2)


def test_a_rollback_keeps_the_certificate_that_is_served(lab, hosts):
    pair = give_certificate(lab)
    lab.run("install --yes")
    text = (lab.folder / "labslurm.yml").read_text()
    (lab.folder / "labslurm.yml").write_text(text.replace("enabled: true", "enabled: true\n  port: 8443"))
    lab.run("install --yes")
    lab.run("rollback --yes")
    assert lab.world.hosts["head"].roles[site.PROXY]["web_proxy_port"] == 443
    assert hosts.chains["head"] == pair.chain


KEYS_ONLY = "usepam yes\npasswordauthentication no\nkbdinteractiveauthentication no\nauthenticationmethods any"


@pytest.mark.parametrize(
    ("shown", "always", "warned"),
    [
        (KEYS_ONLY, None, True),
        (KEYS_ONLY, False, False),
        (KEYS_ONLY, True, False),
        (KEYS_ONLY.replace("passwordauthentication no", "passwordauthentication yes"), None, False),
    ],
)
def test_the_plan_warns_where_sshd_takes_only_keys_until_the_administrator_has_chosen(
    lab, hosts, shown, always, warned
):
    hosts.more["head"] = shown
    lab.configure(web=ON if always is None else ON | {"always_take_passwords": always})
    said = " ".join(lab.run("plan").split())
    assert ("the web site refuses their passwords too" in said) == warned
    assert ("even where sshd takes only keys" in said) == bool(always)
    lab.run("install --yes")
    assert lab.world.hosts["head"].roles[site.HUB]["web_hub_settings"]["always_take_passwords"] == bool(always)
    assert ("web-passwords" in {it["id"] for it in lab.json("doctor", status=None)["findings"]}) == warned


def test_doctor_tells_of_an_old_certificate_a_firewall_and_a_stopped_hub(lab, hosts):
    lab.configure(web=ON)
    lab.run("install --yes")
    head = lab.world.hosts["head"]
    head.roles[site.PROXY]["web_proxy_certificate"] = certificate.self_signed(["192.0.2.1"], days=5).chain
    head.active.discard(site.HUB_SERVICE)
    hosts.more["head"] = "closed yes"
    found = {it["id"] for it in lab.json("doctor", status=1)["findings"]}
    assert {"web-certificate", "web-firewall", "web-down"} <= found
    hosts.more.clear()
    lab.run("install --yes")
    assert not [it for it in lab.json("doctor", status=None)["findings"] if it["id"].startswith("web-")]
