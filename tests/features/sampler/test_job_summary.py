from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.onhost.job_summary import MOST_CHARACTERS, CardUse, NodeUse, Summary, advice, parse, with_summary

KEPT = "labslurm{run=1000,2000;node=a,8,4000,3000,4096;gpu=GPU-1,Tesla+T4,87.5,9000,15360,1000,t4}"


def summary(*percents, cpu_seconds=4000, ram=3000, held=4096, peak=9000, until=2000):
    cards = [CardUse("a", f"GPU-{n}", "Tesla T4", it, peak, 15360, 1000, "t4") for n, it in enumerate(percents, 1)]
    return Summary(1000, until, (NodeUse("a", 8, cpu_seconds, ram, held),), tuple(cards))


def test_the_stored_form():
    assert with_summary("", summary(87.5)) == KEPT
    found = parse(KEPT)
    assert found == summary(87.5)
    assert (found.cpu_percent, found.ram_peak_mib, found.utilization_percent) == (50, 3000, 87.5)


def test_what_a_later_version_adds_is_passed_over():
    assert parse(KEPT.replace("t4}", "t4,more;disk=1}")) == summary(87.5)


@pytest.mark.parametrize(
    "comment",
    ["", "JS1:abc", KEPT[:-9], KEPT.replace("87.5", "nan"), KEPT.replace("87.5", "101"), "labslurm{run=1,2;gpu=a}"],
)
def test_no_summary(comment):
    assert parse(comment) is None


def test_a_requeued_job_does_not_get_the_figures_of_its_last_run():
    assert parse(KEPT, start=1000) == summary(87.5)
    assert parse(KEPT, start=2001) is None


@given(st.text(), st.text(st.characters(categories=["L", "N", "P", "S"])))
def test_the_labs_comment_stays_and_ours_is_one_plain_word(theirs, model):
    first = summary(10)
    second = replace(first, cards=(replace(first.cards[0], model=model),), idle_warning=240, cancelled_as_idle=True)
    comment = with_summary(with_summary(theirs, first), second)
    assert parse(comment) == second
    assert comment == with_summary(theirs, second)
    assert comment.startswith(theirs)
    assert not set(comment[len(theirs) + 1 :]) & set(" |'\"\\\n")


@given(st.text("run=node;gpu,idle1.-e}", max_size=40))
def test_any_text_is_read_without_an_error(text):
    found = parse(f"labslurm{{run={text}}}")
    assert found is None or 0 <= found.cpu_percent <= 100


def test_a_huge_job_fits_in_the_database():
    nodes = tuple(NodeUse(f"n{n}", 8, 1, 1, 1) for n in range(200))
    cards = tuple(CardUse(it.name, f"GPU-{n:036}", "NVIDIA H100", 50, 1, 1) for it in nodes for n in range(8))
    comment = with_summary("", Summary(1, 2, nodes, cards))
    assert len(comment) < MOST_CHARACTERS + 20
    assert len(parse(comment).cards) > 500


@pytest.mark.parametrize(
    ("use", "state", "limit", "words"),
    [
        (summary(90), "COMPLETED", 3600, []),
        (None, "COMPLETED", None, []),
        (None, "OUT_OF_MEMORY", None, ["--mem"]),
        (summary(90), "OUT_OF_MEMORY", None, ["--mem=8G"]),
        (summary(90), "TIMEOUT", 86400, ["--time=2-00:00:00"]),
        (summary(90), "COMPLETED", 86400, ["--time=0:34:00"]),
        (summary(0), "COMPLETED", None, ["did not use its GPU."]),
        (summary(0, until=1020), "FAILED", None, []),
        (summary(90, 0, 0), "FAILED", None, ["--gpus=1"]),
        (summary(10), "COMPLETED", None, ["larger batch"]),
        (summary(10, cpu_seconds=7900), "COMPLETED", None, ["--cpus-per-task"]),
        (summary(90, peak=15300), "FAILED", None, ["smaller batch"]),
        (summary(90, held=65536), "COMPLETED", None, ["--mem=7G"]),
        (summary(90, held=65536), "CANCELLED", 86400, []),
        (summary(cpu_seconds=1000), "COMPLETED", None, ["1.0 of its 8 CPUs"]),
        (replace(summary(0), cancelled_as_idle=True), "CANCELLED by 0", None, ["because its GPUs were idle"]),
    ],
)
def test_advice(use, state, limit, words):
    notes = advice(use, state, 1000, limit)
    assert len(notes) == len(words)
    assert all(it in note for it, note in zip(words, notes, strict=True))
