"""How often slurmctld is asked while one page is open, and while fifty are."""

import re
import shlex
import ssl
import threading
import time
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.hosts import FOLDER, bare_hosts, labslurm, sandbox
from benchmarks.timing import ratio

PASSWORD, USERS, JOBS = "for the benchmark", 10, 200
# As refresh.js pauses, and a whole number of the hub's periods.
PAUSE_SECONDS, SECONDS, PERIOD = 3, 60, 5
_ASKING = r"REQUEST_(?:JOB|JOB_USER|NODE|PARTITION|RESERVATION|BUILD)_INFO\w*"


def open_pages():
    with bare_hosts(2):
        Path(FOLDER, "labslurm.yml").write_text("web: {enabled: true}\n")
        labslurm("install", expect="serves https://")
        measure_pages()


def measure_pages():
    names = [f"viewer{number}" for number in range(USERS)]
    _on_controller(
        f"for name in {' '.join(names)}; do useradd -s /bin/sh $name; echo $name:{PASSWORD}; done | chpasswd"
    )
    job = _on_controller(f"for _ in $(seq {JOBS}); do sbatch --parsable --hold -D /tmp --wrap true; done").split()[-1]
    url = f"https://{_on_controller('hostname -I').split()[0]}/hub"
    browsers = [_log_in(url, name) for name in names]
    paths = ("cluster", "jobs", "notebook", f"jobs/{job}", "usage")
    pages = [(browser, f"{url}/{path}") for browser in browsers for path in paths]
    counts = []
    for shown in (pages[:1], pages):
        asked, seconds = _watch(shown)
        counts.append(asked)
        line = f"{f'open pages: {len(shown)}':<38}{asked:5} requests to slurmctld in {SECONDS} s; "
        line += f"{len(seconds)} refreshes, the median in {sorted(seconds)[len(seconds) // 2]:.3f} s"
        print(line + (f"  {ratio(asked / counts[0], 'times one page', 1)}" if len(shown) > 1 else ""), flush=True)


def _on_controller(line):
    return sandbox("ssh", "--", f"sudo sh -ec {shlex.quote(line)}").output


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
    """What slurmctld itself has counted, and how long each refresh took."""
    before, ended, seconds = _requests(), threading.Event(), []

    def keep_open(index):
        browser, url = pages[index]
        ended.wait(PAUSE_SECONDS * index / len(pages))
        while not ended.is_set():
            started = time.monotonic()
            if b"Log out" not in browser.open(url).read():
                raise SystemExit(f"{url} was not shown")
            seconds.append(time.monotonic() - started)
            ended.wait(PAUSE_SECONDS)

    # Both runs then span the same number of periods, and no refresh straddles the end.
    time.sleep(PERIOD - time.time() % PERIOD)
    with ThreadPoolExecutor(len(pages)) as pool:
        opened = pool.map(keep_open, range(len(pages)))
        time.sleep(SECONDS - 1)
        ended.set()
        list(opened)
    return _requests() - before, seconds


def _requests():
    return sum(map(int, re.findall(rf"{_ASKING} +\( *\d+\) count:(\d+)", _on_controller("sdiag"))))
