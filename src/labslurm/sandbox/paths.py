"""Where sandboxes keep their files."""

from pathlib import Path

SANDBOXES = Path("/var/lib/labslurm-sandbox")
CACHE = Path("/var/cache/labslurm-sandbox")
LOCKS = Path("/run/labslurm-sandbox")
SCRIPTS = Path(__file__).parent / "scripts"
GUEST_FILES = Path(__file__).parent / "guest"
