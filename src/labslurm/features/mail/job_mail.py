"""Job mail's key in slurm.conf, and its role."""

from labslurm.catalog.digests import dependencies_digest
from labslurm.config.model import Config
from labslurm.features.mail.relay import PROGRAMS, modules
from labslurm.onhost.mail_queue import QUEUE
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section

ROLE, SERVICE = "job_mail", "labslurm-mail"
PROGRAM = f"{PROGRAMS}/queue-mail"
SECTION = Section("Job mail", {"MailProg": PROGRAM}, {"MailProg": f"It only queues. {SERVICE}.service sends."})


def is_wanted(config: Config) -> bool:
    """A lab's own MailProg wins, also where it is null and so left to Slurm."""
    theirs = [value for key, value in config.slurm.settings.items() if key.lower() == "mailprog"]
    return config.notify.mail is not None and theirs in ([], [PROGRAM])


def task(host: str) -> Task:
    code = modules("job_mail", "job_summary", "mail_jobs", "mail_pace", "mail_queue", "mail_recipients", "mail_text")
    return Task(
        host,
        ROLE,
        watched=(PROGRAM, f"{PROGRAMS}/send-job-mail", f"/etc/systemd/system/{SERVICE}.service", str(QUEUE), *code),
        enables=(SERVICE,),
        service=SERVICE,
        depends_on=(dependencies_digest(ROLE),),  # The sender holds the package onhost in memory.
    )
