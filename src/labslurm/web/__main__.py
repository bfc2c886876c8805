"""python -m labslurm.web SETTINGS.json"""

import sys
from pathlib import Path

from labslurm.web import hub, settings

hub.serve(settings.load(Path(sys.argv[1])))
