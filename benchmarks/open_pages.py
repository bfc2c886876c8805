"""How often slurmctld is asked while one page is open, and while fifty are.

slurmctld logs each request with its sender's address, and the hub is alone on a login host. So every request of the
hub's is counted, of any type, and none of the nodes' or the controller's own.
"""

import re
import shlex
import ssl
import statistics
import time
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.hosts import FOLDER, INVENTORY, bare_hosts, labslurm, sandbox
from benchmarks.timing import ratio

PASSWORD, USERS, JOBS = "for the benchmark", 10, 200
# As refresh.js pauses, and a whole number of the hub's periods.
PAUSE_SECONDS, SECONDS, PERIOD = 3, 60, 5
SITE, LOG = "site", "/var/log/slurm/slurmctld.log"
SETTINGS = "web: {enabled: true}\nslurm: {settings: {DebugFlags: AuditRPCs, SlurmctldDebug: verbose}}\n"


def open_pages():
    with bare_hosts(2):
        address = sandbox("add", SITE).output.split()[-1]
        with Path(INVENTORY).open("a") as inventory:
            inventory.write(f"\n[login]\n{SITE} ansible_host={address}\n")
        Path(FOLDER, "labslurm.yml").write_text(SETTINGS)
        labslurm("install", expect="serves https://")
        measure_pages(address)


def measure_pages(address):
    names = [f"viewer{number}" for number in range(USERS)]
    passwords = f"for name in {' '.join(names)}; do useradd -s /bin/sh $name; echo $name:{PASSWORD}; done | chpasswd"
    _on(SITE, passwords)
    job = _on("control", f"for _ in $(seq {JOBS}); do sbatch --parsable -H -D /tmp --wrap true; done").split()[-1]
    url = f"https://{address}/hub"
    browsers = [_log_in(url, name) for name in names]
    paths = ("cluster", "jobs", "notebook", f"jobs/{job}", "usage")
    pages = [(browser, f"{url}/{path}") for browser in browsers for path in paths]
    counts = []
    for shown in ([], pages[:1], pages):
        before = _requests_from(address)
        seconds = _watch(shown)
        counts.append(asked := _requests_from(address) - before)
        if shown and not asked:
            raise SystemExit(f"{LOG} has no request of the hub's, so nothing was measured.")
        line = f"{f'open pages: {len(shown)}':<38}{asked:5} requests to slurmctld in {SECONDS} s"
        line += f"; {len(seconds)} refreshes, the median in {statistics.median(seconds):.3f} s" if shown else ""
        print(line + (f"  {ratio(asked / counts[1], 'times one page', 1)}" if len(shown) > 1 else ""), flush=True)


def _on(host, line):
    return sandbox("ssh", host, "--", f"sudo sh -ec {shlex.quote(line)}").output


def _log_in(url, name):
    unchecked = urllib.request.HTTPSHandler(context=ssl._create_unverified_context())
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor, unchecked
    )
    token = re.search(r'name="_xsrf" value="([^"]+)"', browser.open(f"{url}/login").read().decode())[1]
    form = urllib.parse.urlencode({"_xsrf": token, "username": name, "password": PASSWORD})
    browser.open(f"{url}/login", form.encode()).close()
    return browser


def _watch(pages):
    """Keep them open for a whole number of the hub's periods, and return how long each refresh took."""
    start = time.time() // PERIOD * PERIOD + PERIOD
    end, seconds = start + SECONDS, []

    def keep_open(index):
        browser, url = pages[index]
        _sleep_until(start + PAUSE_SECONDS * index / len(pages))
        while True:
            asked = time.time()
            if b"Log out" not in browser.open(url).read():
                raise SystemExit(f"{url} was not shown")
            seconds.append(time.time() - asked)
            if time.time() >= end:
                raise SystemExit("A refresh ran past the end of the minute. Run this on a quieter machine.")
            # Its last refresh is its first in the last period, so that none straddles the end.
            if asked >= end - PERIOD:
                return
            time.sleep(PAUSE_SECONDS)

    with ThreadPoolExecutor(len(pages) or 1) as pool:
        list(pool.map(keep_open, range(len(pages))))
    _sleep_until(end)
    return seconds


def _sleep_until(moment):
    time.sleep(max(0, moment - time.time()))


def _requests_from(address):
    return int(_on("control", f"grep AUDIT_RPCS {LOG} | grep -F 'client=[{address}:' | wc -l"))
