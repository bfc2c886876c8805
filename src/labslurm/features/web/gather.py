"""What the feature needs to know of a host."""

import re
from dataclasses import dataclass

from labslurm.config.web import Web
from labslurm.facts.host import HostFacts
from labslurm.features.web import site
from labslurm.features.web.wheels import SHOW_PLATFORM, Platform
from labslurm.onhost.sshd_settings import password_suffices
from labslurm.transport.session import Session

_SHOW = f"""
echo "platform $(/usr/bin/python3 -I -c "$1")"
[ -e {site.ENVIRONMENT}/.labslurm-installed ] && echo "environment $(basename "$(readlink {site.ENVIRONMENT})")"
for port in "$2" {site.API_PORT}; do
  for pid in $(ss -Hltnp "sport = :$port" | grep -o 'pid=[0-9]*' | cut -d= -f2); do
    grep -q '/{site.PROXY_SERVICE}.service$' "/proc/$pid/cgroup" || echo "taken $port $(cat "/proc/$pid/comm")"
  done
done
case $3 in
  ufw) ufw status verbose | grep -E "^Default: allow .incoming|^([0-9,:]*,)?$2(,[0-9,:]*)?(/tcp)? .*(ALLOW|LIMIT)" ;;
  firewalld) firewall-cmd -q --query-port="$2/tcp" || {{ [ "$2" = 443 ] && firewall-cmd -q --query-service=https; }} ;;
esac >/dev/null 2>&1 || echo "closed yes"
sshd -T 2>/dev/null | grep -E '^(usepam|[a-z]*authentication(methods)?) '
[ -s {site.KEY} ] && cat {site.CERTIFICATE}
"""


@dataclass(frozen=True)
class Seen:
    platform: Platform | None
    environment: str  # the name of the one that is installed, if any
    taken_ports: dict[int, str]  # with the program that has each, other than our nginx
    closed_by_firewall: bool
    takes_only_keys: bool  # its sshd, before any Match block
    chain: str  # the site's certificates, if their key is there too


def read_host(session: Session, facts: HostFacts, web: Web) -> Seen:
    return parse(session.run("sh", "-c", _SHOW, "-", SHOW_PLATFORM, str(web.port), facts.firewall or "").stdout)


def parse(shown: str) -> Seen:
    values = dict(re.findall(r"^([a-z]+) (.*)$", shown, re.MULTILINE))
    return Seen(
        platform=Platform.parse(values.get("platform", "")),
        environment=values.get("environment", ""),
        taken_ports={int(port): name for port, name in re.findall(r"^taken ([0-9]{1,5}) (.*)$", shown, re.MULTILINE)},
        closed_by_firewall="closed" in values,
        takes_only_keys="usepam" in values and not password_suffices(values),
        chain="".join(shown.partition("-----BEGIN")[1:]),
    )
