"""Each page, against real jobs. The tests run in order, and leave no job."""

import re

import pytest
from lab import wait_until
from playwright.sync_api import expect

NAME = '<img src=x onerror="document.title=1"> {{7*7}} | é\nnext'


@pytest.fixture(scope="module")
def jobs(site, lab):
    """kai's and zoe's each hold a card, and then ada's waits for both."""
    jobs = {user: site.submit(user, ["--gres=gpu:1", "-t30", "-J", NAME]) for user in ("kai", "zoe")}
    wait_until(lambda: all(lab.job_state(job) == "RUNNING" for job in jobs.values()))
    jobs["ada"] = site.submit("ada", ["--gres=gpu:2", "-t30", "-J", "both-cards"])
    lab.sandbox("load", "gpu", 80, "--card", 0, "--memory", 12288)
    yield jobs
    lab.on("control", f"sudo scancel {' '.join(jobs.values())}")
    lab.sandbox("load", "gpu", 0, "--temperature", 40)


def test_the_cluster_page_follows_the_cards_without_being_reloaded(kai, lab, request):
    page = kai.open("cluster")
    expect(page.locator("#count-free")).to_have_text("2 Free")
    page.get_by_role("link", name="Usage").focus()
    page.evaluate("window.loadedOnce = true")
    jobs = request.getfixturevalue("jobs")
    expect(page.locator(".tile.busy")).to_have_text([re.compile(r"rtx3090 · 24 GB\s+kai\s+Busy · 80%\s+until")])
    expect(page.locator(".tile.idle")).to_contain_text("zoe")
    expect(page.locator("#count-free")).to_have_text("0 Free")
    expect(page.locator(f"#job-{jobs['ada']}")).to_contain_text("Waiting")
    assert page.evaluate("window.loadedOnce && document.activeElement.textContent") == "Usage"
    assert kai.fits_a_phone()


def test_a_jobs_name_stays_text(kai, jobs):
    for path in ("cluster", "jobs", f"jobs/{jobs['kai']}"):
        page = kai.open(path)
        assert page.locator("bdi").first.text_content() == NAME
        assert page.locator("main img").count() == 0
        assert kai.fits_a_phone()


def test_my_jobs_are_mine_and_each_has_plots(kai, jobs):
    page = kai.open("jobs")
    expect(page.locator("#current tbody a")).to_have_text([jobs["kai"]])
    page.get_by_role("link", name=jobs["kai"], exact=True).click()
    expect(page.locator(".plot", has_text="GPU load").locator(".legend li")).to_have_text(["gpu card 0 80 %"])
    expect(page.locator(".plot", has_text="GPU memory").locator(".legend li")).to_have_text(["gpu card 0 12 GB"])
    expect(page.locator("#facts")).to_contain_text("Mean GPU load")
    assert kai.page.goto("/hub/jobs/999999").status == 404


def test_a_waiting_job_says_what_lab_why_says(ada, jobs, lab):
    def said():
        return lab.on("control", f"sudo -iu ada lab why {jobs['ada']} --json")

    page = ada.open(f"jobs/{jobs['ada']}")
    expect(page.locator("#why")).to_contain_text("gpu has no GPU free")
    assert page.inner_text("#why") in said()


def test_nobody_cancels_anothers_job_not_even_an_administrator(ada, jobs, lab):
    assert ada.open(f"jobs/{jobs['kai']}").get_by_text("Cancel job").count() == 0
    assert ada.post(f"jobs/{jobs['kai']}").status == 403
    assert ada.post(f"jobs/{jobs['ada']}", _xsrf="from another site").status == 403
    assert [lab.job_state(jobs[user]) for user in ("kai", "ada")] == ["RUNNING", "PENDING"]


def test_ones_own_job_is_cancelled_by_keyboard(kai, jobs, lab):
    page = kai.open(f"jobs/{jobs['kai']}")
    for key in ("Tab", "Enter", "Tab", "Enter"):  # past the menu, and open the question
        page.keyboard.press(key)
    with page.expect_response(lambda it: it.request.resource_type == "fetch"):
        pass
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_have_text("Cancelled")
    assert lab.job_state(jobs["kai"]) == "CANCELLED"
    expect(kai.open("jobs").locator(f"#ended #job-{jobs['kai']}")).to_contain_text("Cancelled")


def test_usage_has_hours_held_and_used(ada, jobs):
    page = ada.open("usage")
    rows = {user: page.locator("#people tr", has_text=user).locator("td.number") for user in ("kai", "zoe")}
    expect(rows["kai"].nth(1)).to_have_text(re.compile(r"0\.[0-9]{2}"))
    expect(rows["zoe"].nth(0)).to_have_text(re.compile(r"0\.(?!00)[0-9]{2}"))
    expect(rows["zoe"].nth(1)).to_have_text("\N{EN DASH}")  # Its summary is recorded when it ends.
    expect(page.locator("#weeks tbody tr")).to_have_count(8)
    assert ada.fits_a_phone()


def test_health_is_for_administrators(ada, kai, jobs, lab):
    assert kai.open("cluster").get_by_role("link", name="Health").count() == 0
    assert [kai.context.request.get(f"/hub/{path}").status for path in ("health", "health/gpu")] == [403, 403]
    alert = ada.open("health").locator(".alert", has_text="overheating")
    expect(alert).to_be_visible()  # First, since a node that a person has drained starts no alert.
    lab.on("control", "sudo scontrol update NodeName=gpu State=DRAIN Reason='<b>new fan</b>'")
    expect(kai.page.locator("#count-out")).to_have_text("1 Out of service")
    page = ada.open("health")
    expect(page.locator("#node-gpu")).to_contain_text("<b>new fan</b>")
    expect(alert).to_be_visible()
    told = next(it for it in lab.json("alerts", status=None)["alerts"] if "overheating" in it["summary"])
    expect(alert).to_contain_text(told["remedy"].replace("`", ""))
    assert ada.fits_a_phone()
    alert.get_by_role("link", name="gpu").click()
    page.get_by_role("link", name="Hour").click()
    expect(page.locator(".plot", has_text="GPU load").locator(".legend li")).to_have_count(2)
    for title in ("Load average", "Memory in use"):
        expect(page.locator(".plot", has_text=title)).to_be_visible()
    assert ada.fits_a_phone()
    lab.on("control", f"sudo scancel {jobs['ada']}; sudo scontrol update NodeName=gpu State=RESUME")
