import pytest
from browser import Visitor, chromium

PASSWORD = "a long pässword"
SETTINGS = {
    "directory": {"type": "managed", "allow_groups": ["students", "ops"]},
    "monitoring": {"enabled": True},
    "idle_gpus": {"warn_minutes": 0.5},
    "web": {"enabled": True, "admin_groups": ["ops"]},
}


class Site:
    """ada is an administrator, kai, zoe and mia are students, and guest is in no group that may log in."""

    password, settings = PASSWORD, SETTINGS

    def __init__(self, lab, browser):
        self.lab, self.browser, self.visitors = lab, browser, []
        self.url = f"https://{lab.hosts()['control']['address']}"

    def install(self, **more):
        self.lab.configure(**SETTINGS | more)
        return self.lab.labslurm("install", "--yes")

    def visitor(self, name=None):
        self.visitors.append(visitor := Visitor(self.browser, self.url))
        assert name is None or visitor.log_in(name, PASSWORD)
        return visitor

    def submit(self, user, options, script="sleep 3000"):
        line = f"sudo -iu {user} xargs -0 sbatch --parsable --mem=100M -c1 -o /dev/null"
        return self.lab.on("control", line, typed="\0".join([*options, f"--wrap={script}"]))


@pytest.fixture(scope="session")
def site(lab):
    with chromium() as browser:
        site = Site(lab, browser)
        site.installed = site.install()
        # Now, since its alert takes two minutes to fire.
        lab.sandbox("load", "gpu", "--card", 1, "--temperature", 105)
        groups = {"ada": "ops", "kai": "students", "zoe": "students", "mia": "students", "guest": ""}
        rows = "".join(f"{name},{PASSWORD},{group}\n" for name, group in groups.items())
        (lab.folder / "people.csv").write_text(f"username,password,groups\n{rows}")
        lab.labslurm("user", "add", "--csv", "people.csv")
        yield site


@pytest.fixture(scope="session")
def ada(site):
    return site.visitor("ada")


@pytest.fixture(scope="session")
def kai(site):
    return site.visitor("kai")


@pytest.fixture(autouse=True)
def no_script_fails_and_nothing_comes_from_another_site(site):
    yield
    faults = [fault for visitor in site.visitors for fault in visitor.faults]
    for visitor in site.visitors:
        visitor.faults.clear()
    assert faults == []
