import csv
import io
import json
from dataclasses import asdict
from datetime import date
from html.parser import HTMLParser

import pytest
from in_memory.a_month import CLUSTER, HOURS, at, never_ran, outage, registered, report, run, summary

from labslurm.cli import json_models
from labslurm.cli.report import parse_month, to_csv
from labslurm.errors import InputError
from labslurm.onhost import mail
from labslurm.onhost.report import monthly
from labslurm.onhost.report.energy import Energy
from labslurm.onhost.report.headlines import headlines
from labslurm.onhost.report.model import ReportError, for_team
from labslurm.onhost.report.page import page

TEXT = '=1+1"><script>alert(1)</script>\x1b[2J'
ROWS = (
    run(0, 200, "gres/gpu=3,gres/gpu:rtx3090=3", comment=summary(0, 200, ("rtx3090", 20))),
    run(200, 201, job=2, who="bob nlp spare", waited=200),
    never_ran(1, 2, "gres/gpu=1"),
)
METERED = Energy({"a": 12.0}, {"a": 24.0}, {"2026-03-01": 12.0})
WHOLE = {"events": registered() + outage(300, 310), "energy": METERED, "is_monitored": True}


class Parsed(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.sections, self.text = set(), set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(dict(attributes))
        self.sections += [dict(attributes)["id"]] if tag == "section" else []

    def handle_data(self, data):
        self.text += data


def test_the_headlines():
    assert headlines(report(*ROWS, **WHOLE)) == [
        "In all, 2 jobs held 601 GPU-hours, 12% of what was in service. Their cards were busy 20% of the time.",
        "rtx3090 is short: it was full, with jobs waiting, in 27% of the hours. One job in ten waited 8 d 8 h or more."
        " But the cards that were held were busy only 20% of the time.",
        "1.0 GPU-hours were lent, by vision (1.0).",
        "20.0 GPU-hours were out of service, most of them on a.",
    ]


def test_a_queue_beside_free_cards_is_no_shortage():
    said = headlines(report(run(372, 373, waited=372)))
    assert said[1] == "No type of card was short."
    assert said[2].startswith("In 50% of the hours, jobs waited for rtx3090 although some were free")


@pytest.mark.parametrize(
    ("rows", "given", "sections"),
    [
        (ROWS, WHOLE, "summary days teams loans types waits people service energy"),
        (ROWS, {"teams": [], "owners": {}}, "summary days types waits people service energy"),
        (
            [run(0, 1, "cpu=2")],
            {"events": registered(tres="cpu=4"), "owners": {}},
            "summary teams people service energy",
        ),
        ((), {"events": "", "now": 0.01}, "summary"),
    ],
    ids=["whole", "no-teams", "no-cards", "nothing"],
)
def test_the_page_has_what_is_known_and_says_what_is_not(rows, given, sections):
    made = report(*rows, **given)
    for copy in (made, *(for_team(made, it.name) for it in made.teams if it.name)):
        parsed = Parsed(page(copy))
        assert all(gap in parsed.text for gap in made.gaps.values())
        assert not {"src", "href"} & parsed.attributes
        assert "None" not in parsed.text.replace("None of", "")
    assert Parsed(page(made)).sections == sections.split()


def test_text_stays_text():
    row = run(0, 1, f"gres/gpu=1,gres/gpu:{TEXT[1:]}=1", who=f"{TEXT} nlp spare", nodes="<script>")
    made = report(row, events=registered() + outage(1, 2, reason=TEXT), name=TEXT, energy=Energy(failure=TEXT))
    parsed = Parsed(page(made))
    assert "script" not in parsed.tags
    assert parsed.text.count(TEXT.replace("\x1b", " ")) >= 3
    rows = csv.DictReader(io.StringIO(to_csv(json_models.Report.model_validate(made).model_dump())))
    assert [it["name"] for it in rows if it["kind"] == "person"] == ["'" + TEXT.replace("\x1b", " ")]


def test_the_csv_leaves_what_is_unknown_empty():
    rows = csv.DictReader(io.StringIO(to_csv(json_models.Report.model_validate(report(*ROWS)).model_dump())))
    columns = ("kind", "name", "gpu_hours", "gpu_hours_used", "gpu_hours_lent", "gpu_kwh")
    assert [",".join(it[column] for column in columns) for it in rows][:3] == [
        "total,lab,601.0,120.0,,",
        "team,vision,600.0,120.0,1.0,",
        "team,nlp,1.0,,0.0,",
    ]


@pytest.mark.parametrize("text", ["2026-13", "2026-3", "March", "", "2026-03-01", "0001-01", "2026-04", "2026-03\n"])
def test_a_bad_month(text):
    with pytest.raises(InputError):
        parse_month(text, date(2026, 3, 9))


class Post:
    """The timer's program on a day in April."""

    def __init__(self, folder, patch):
        self.sent, self.refused, self.made, self.failure = [], set(), report(*ROWS), folder / monthly.FAILURE
        leads = {"vision": "pi@lab.example", "nlp": "pi2@lab.example"}
        (folder / "settings").write_text(
            json.dumps({"cluster": asdict(CLUSTER), "leads": leads, "to": ["d@lab.example"]})
        )
        patch.setattr(monthly, "SETTINGS", folder / "settings")
        patch.setattr(monthly, "STATE", folder)
        patch.setattr(monthly, "make", self._make)
        patch.setattr(monthly.time, "time", lambda: int(at(HOURS + 7)))
        patch.setattr(mail, "load", lambda: mail.Relay("relay", 25, "cluster@lab.example"))
        patch.setattr(mail, "send", self._send)

    def _make(self, cluster, month):
        assert (cluster, month) == (CLUSTER, "2026-03")
        if not self.made:
            raise ReportError("the accounting database does not answer", "")
        return self.made

    def _send(self, relay, recipients, *rest):
        if recipients[0] in self.refused:
            raise mail.MailError("no such mailbox")
        self.sent.append(mail.compose(relay, recipients, *rest))


@pytest.fixture
def post(tmp_path, monkeypatch):
    return Post(tmp_path, monkeypatch)


def test_each_gets_their_own_copy_once(post):
    assert [monthly.main([]), monthly.main([])] == [0, 0]
    pages = {it["To"]: next(it.iter_attachments()) for it in post.sent}
    people = {to: [name for name in ("ada", "bob") if f">{name}" in it.get_content()] for to, it in pages.items()}
    assert people == {"pi@lab.example": ["ada"], "pi2@lab.example": ["bob"], "d@lab.example": ["ada", "bob"]}
    assert (len(post.sent), post.sent[0]["Subject"]) == (3, "Team vision on lab: March 2026")
    assert "It lent 1.0 GPU-hours and borrowed 0." in post.sent[0].get_body().get_content()
    assert monthly.main(["2026-03"]) == 0
    assert len(post.sent) == 6


def test_what_failed_is_told_and_tried_again(post):
    made, post.made = post.made, None
    assert (monthly.main([]), post.failure.read_text()) == (1, "the accounting database does not answer\n")
    post.made, post.refused = made, {"pi@lab.example"}
    assert (monthly.main([]), post.failure.read_text()) == (1, "pi@lab.example (vision): no such mailbox\n")
    post.refused = set()
    assert (monthly.main([]), post.failure.exists()) == (0, False)
    assert [it["To"] for it in post.sent] == ["pi2@lab.example", "d@lab.example", "pi@lab.example"]


def test_a_month_before_the_cluster_is_not_mailed(post):
    post.made = report(events="")
    assert (monthly.main([]), post.sent) == (0, [])
