"""The steps of "Add a feature" in CONTRIBUTING.md, followed word for word in a copy of the project."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# A path in backticks, perhaps a line to go after, and a block of code.
STEP = re.compile(r"`(\S+/\S+)`(?:, after `(.+?)`)?:\n\n *```\w+\n((?s:.*?)) *```")


def test_its_feature_passes_its_test_and_the_projects_rules(tmp_path):
    for folder in ("src", "roles", "tests/workflows"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("pyproject.toml", "tests/test_structure.py"):
        shutil.copy(ROOT / file, tmp_path / file)
    section = (ROOT / "CONTRIBUTING.md").read_text("utf-8").partition("## Add a feature")[2].partition("\n## ")[0]
    for name, after, block in STEP.findall(section):
        path, code = tmp_path / name, re.sub(r"(?m)^ {3}", "", block)
        path.parent.mkdir(parents=True, exist_ok=True)
        if after:
            code, count = re.subn(
                rf"(?m)^ *{re.escape(after)}.*\n", lambda line, new=code: line[0] + new, path.read_text()
            )
            assert count == 1, f"{name} has no line {after}"
        path.write_text(code)
    tests = ("tests/workflows/test_motd.py", "tests/test_structure.py")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "src")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-qv", *tests], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert "test_motd.py ." in done.stdout
