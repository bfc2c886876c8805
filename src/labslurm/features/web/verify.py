"""Whether the site answers, and whether a node can run a notebook for it."""

import shlex
from functools import partial

from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.record import Record
from labslurm.engine.verifier import Verifier
from labslurm.features.web import site
from labslurm.hostlist import fold
from labslurm.transport.session import Session

# Through nginx to the hub. The certificate is checked apart.
_ASK_SITE = """
import http.client, ssl, sys
site = http.client.HTTPSConnection("127.0.0.1", int(sys.argv[1]), timeout=25, context=ssl._create_unverified_context())
site.request("GET", "/hub/login")
answer = site.getresponse()
sys.exit(None if answer.status == 200 else f"its login page gives {answer.status} {answer.reason}")
""".lstrip()
_CALL_HUB = """
import http.client, os, sys, zmq
hub = http.client.HTTPConnection(sys.argv[1], int(sys.argv[2]), timeout=25)
hub.request("GET", "/hub/api/")
print("hub", os.environ["SLURMD_NODENAME"], hub.getresponse().status)
"""


def ask_site(session: Session, record: Record) -> TestResult:
    output = session.run(session.python, "-I", "-c", _ASK_SITE, str(record.config.web.port))
    failure = "" if output.ok else "; ".join(output.last_lines(1)) or "no answer"
    return TestResult(f"serves {site.url_of(record)}", (session.name,), "failed" if failure else "passed", failure)


def call_hub(verifier: Verifier, names: list[str]) -> TestResult:
    address = verifier.record.hosts[site.host_of(verifier.record)].address
    line = shlex.join([f"{site.ENVIRONMENT}/bin/python", "-I", "-c", _CALL_HUB, address, str(site.API_PORT)])
    return verifier.job("a job has Jupyter's Python and reaches the hub", names, line, partial(judge_calls, names))


def judge_calls(names: list[str], output: str) -> str | None:
    silent = [name for name in names if f"hub {name} 200" not in output.splitlines()]
    return f"the hub did not answer {fold(silent)}" if silent else None
