"""Whether a host's next boot is due, and whether it will have its NVIDIA module."""

import re
from collections.abc import Collection, Iterator

from labslurm.checks.finding import Finding
from labslurm.onhost.apt_upgrades import DRIVER, KERNEL, REBOOT_REQUIRED

# Debian writes no reboot-required unless unattended-upgrades is there, so a new kernel's own time counts too.
SHOW_BOOT = f"""
echo "now $(date +%s)"
[ ! -e {REBOOT_REQUIRED} ] || echo "since $(stat -c '%W %Y' {REBOOT_REQUIRED})"
[ ! -e {REBOOT_REQUIRED}.pkgs ] || sed 's/^/for /' {REBOOT_REQUIRED}.pkgs
newest=$(ls /boot | sed -n 's/^vmlinuz-//p' | sort -V | tail -n1)
if [ -n "$newest" ] && [ "$newest" != "$(uname -r)" ]; then
  echo "kernel $newest"
  [ "$(stat -c %Z "/boot/vmlinuz-$newest")" -lt "$(awk '/^btime/ {{print $2}}' /proc/stat)" ] ||
    echo "since $(stat -c %Z "/boot/vmlinuz-$newest")"
  grep -qsE '/nvidia(-current|-current-open|-tesla[-0-9]*)?[.]ko[.a-z]*:' "/lib/modules/$newest/modules.dep" ||
    echo "without module"
fi
"""


def held_patterns(packages: Collection[str]) -> list[str]:
    """A new kernel gets its module only from DKMS, and only if the kernel's headers come with it."""

    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, name) for name in packages)

    is_built = has("nvidia-.*dkms.*") and has("linux-headers-[a-z].*") and not has("linux-modules-nvidia-.*")
    return [*DRIVER, *(() if is_built else KERNEL)]


def check_boot(name: str, shown: str, has_cards: bool) -> Iterator[Finding]:
    """`shown` is from SHOW_BOOT."""
    said = {key: re.findall(rf"(?m)^{key} (.+)$", shown) for key in ("now", "since", "for", "kernel", "without")}
    if has_cards and said["without"]:
        kernel = said["kernel"][0]
        remedy = (
            "Before its next reboot, install that kernel's linux-modules-nvidia package there, or for DKMS run"
            f" `apt-get install linux-headers-{kernel}` and `dkms autoinstall -k {kernel}`."
        )
        cause = f"its newest kernel, {kernel}, has no NVIDIA module, and would boot without the cards"
        yield Finding("kernel-without-driver", (name,), cause, remedy, severity="warning")
    # A file system that keeps no time of birth gives 0.
    elif times := [int(word) for line in said["since"] for word in line.split() if word.isdigit() and word != "0"]:
        days = max(0, int(said["now"][0]) - min(times)) // 86400
        cause = f"it has needed a reboot for {'less than a day' if not days else f'{days} day' + 's' * (days > 1)}"
        packages = ", ".join(dict.fromkeys([*said["for"], *(f"the kernel {it}" for it in said["kernel"])]))
        evidence = (f"for {packages[:300]}",) if packages else ()
        yield Finding("reboot-needed", (name,), cause, "Run `labslurm reboot NAME`.", evidence, "warning")
