#!/bin/sh
# Add Samba AD, on the usual ports, to the campus of campus_ldap.sh. It needs /srv/campus/administrator.pw too.
set -eu
cd /srv/campus

DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
    samba samba-ad-provision samba-dsdb-modules samba-vfs-modules
rm /etc/samba/smb.conf
samba-tool domain provision --realm=AD.EXAMPLE --domain=CAMPUS --server-role=dc --dns-backend=NONE --use-rfc2307 \
    --option='vfs objects = acl_xattr xattr_tdb' --option='server services = ldap' \
    --option='tls keyfile = /srv/campus/server.key' --option='tls certfile = /srv/campus/server.pem' \
    --option='tls cafile = /srv/campus/ca.pem' --option='old password allowed period = 0'
python3 - <<'END'
from pathlib import Path

from samba.auth import system_session
from samba.param import LoadParm
from samba.samdb import SamDB

settings = LoadParm()
settings.load_default()
domain = SamDB(lp=settings, session_info=system_session())
domain.setpassword("(sAMAccountName=Administrator)", Path("administrator.pw").read_text())
domain.newuser("reader", Path("reader.pw").read_text())
for name in ("ada", "oscar"):
    domain.newuser(name, Path("people.pw").read_text())
for group, member in (("Vision Lab", "ada"), ("GPU Users", "Vision Lab")):
    domain.newgroup(group)
    domain.add_remove_group_members(group, [member])
END
systemd-run --unit campus-ad samba --foreground --model=single
