"""A campus's directory servers, on the spare host `dc`."""

from pathlib import Path
from typing import ClassVar


class Campus:
    passwords: ClassVar = {
        "reader": " R3ad {{ x }} $HOME #;é\\ ",
        "people": "People-pw-77x",
        "administrator": "Adm1n-pw-88y",
    }

    def __init__(self, lab, *servers):
        self.address = lab.hosts()["dc"]["address"]
        self.second_address = f"{self.address.rpartition('.')[0]}.200"
        for name, text in self.passwords.items():
            lab.on("dc", f"sudo install -D -m 600 /dev/stdin /srv/campus/{name}.pw", typed=text)
        for server in servers:
            script = f"/srv/campus/{server}.sh"
            if not lab.on("dc", f"ls {script} 2>/dev/null", status=None):
                lab.on("dc", f"sudo tee {script}", typed=Path(__file__).with_name(f"campus_{server}.sh").read_text())
                lab.on("dc", f"sudo sh {script} {self.address} {self.second_address}")
        for name in ("ca.pem", "other-ca.pem"):
            (lab.folder / name).write_text(lab.on("dc", f"cat /srv/campus/{name}"))
        lab.variables["CAMPUS_BIND"] = self.passwords["reader"]

    def ldap(self, **changes):
        """The `directory` of labslurm.yml."""
        directory = {"type": "ldap", "uri": f"ldap://{self.address}:1389", "base": "dc=campus,dc=example"}
        directory |= {"ca_cert": "ca.pem", "bind_dn": "cn=reader,dc=campus,dc=example", "allow_groups": ["clusterteam"]}
        return {**directory, "bind_password": {"env": "CAMPUS_BIND"}, "ssh_passwords": True, **changes}
