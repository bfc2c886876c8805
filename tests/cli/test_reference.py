import re
from pathlib import Path

import pytest
from command_reference import reference

ROOT = Path(__file__).parents[2]


def test_the_page_of_commands_is_current():
    command = "python scripts/command_reference.py > docs/reference/commands.md"
    assert (ROOT / "docs/reference/commands.md").read_text(encoding="utf-8") == reference(), f"run: {command}"


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
