"""What `apt-get --simulate install` says would stop an install."""

import re
from collections.abc import Iterator

from labslurm.checks.finding import Finding
from labslurm.facts.output import Output


def check_simulation(host: str, apt: Output, update_errors: str = "") -> Iterator[Finding]:
    def named(verb: str) -> list[str]:
        return list(dict.fromkeys(re.findall(rf"^{verb} ([^\s:]+)", apt.stdout, re.MULTILINE)))

    unmet = re.search(r"^The following packages have unmet dependencies:((?:\n .*)+)", apt.stdout, re.MULTILINE)
    unknown = re.findall(r"^E: (?:Unable to locate package |Package ')([^\s']+)", apt.stderr, re.MULTILINE)
    if "No space left on device" in update_errors:
        cause = "too little disk: /var/tmp has no room for a copy of apt's lists"
        yield Finding("disk-full", (host,), cause, "Free some space there.", tuple(update_errors.splitlines()[:4]))
    elif unmet:
        cause = "apt cannot install our packages, because of unmet dependencies"
        remedy = "Resolve them there. `apt-get --simulate --fix-broken install` and `apt-mark showhold` show why."
        yield Finding("apt-unmet", (host,), cause, remedy, tuple(map(str.strip, unmet[1].strip().splitlines()))[:12])
    elif unknown:
        cause = f"apt offers no package {', '.join(unknown[:6])}"
        remedy = "Check its apt sources, which on Ubuntu must include universe, and software.packages in labslurm.yml."
        yield Finding("apt-unavailable", (host,), cause, remedy, tuple(update_errors.splitlines()[:4]))
    elif not apt.ok:
        yield Finding("apt-broken", (host,), "apt fails", "Fix that there, then run this again.", apt.last_lines(4))
    elif removed := named("Remv"):
        cause = f"apt would have to remove {', '.join(removed[:8])}, and labslurm removes nothing"
        remedy = "Remove that yourself, or turn off in labslurm.yml what needs the new package."
        yield Finding("apt-conflict", (host,), cause, remedy, (f"It would install {' '.join(named('Inst'))}"[:400],))
    elif unfinished := [name for name in named("Conf") if name not in named("Inst")]:
        cause = f"{', '.join(unfinished[:6])} is half installed: apt will try to finish it, and we go on if that fails"
        remedy = "`dpkg --configure --pending` there shows why."
        yield Finding("package-half-installed", (host,), cause, remedy, severity="warning")
