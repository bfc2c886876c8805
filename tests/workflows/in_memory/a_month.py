"""Slurm's records of March 2026, in a cluster where the team vision owns the node a."""

import calendar
from dataclasses import replace

from labslurm.onhost.report import records
from labslurm.onhost.report.cluster import Cluster
from labslurm.onhost.report.energy import Energy
from labslurm.onhost.report.month import Month
from labslurm.onhost.report.service import Service
from labslurm.onhost.report.tables import Tables
from labslurm.onhost.report.tally import Tally

ZERO, HOURS = calendar.timegm((2026, 3, 1, 0, 0, 0)), 744
CARDS = {"a": {"rtx3090": 2}, "b": {"rtx3090": 1, "a6000": 4}}
CLUSTER = Cluster("lab", ["vision", "nlp"], {"a": "vision"}, CARDS, {"a6000": 4}, True, False)
ONE = "billing=20,cpu=4,gres/gpu:rtx3090=1,gres/gpu=1,mem=100M,node=1"
TWO = ONE.replace("=1,gres/gpu=1", "=2,gres/gpu=2")
ALL_CARDS = "cpu=32,gres/gpu=7,gres/gpu:a6000=4,gres/gpu:rtx3090=3,gres/shard=16,gres/shard:a6000=16"
DOWN, DRAINED, ASLEEP = 1, 514, 4098


def at(hours):
    return hours if isinstance(hours, str) else str(ZERO + round(hours * 3600))


def run(start, end, tres=ONE, job=1, who="ada vision vision", nodes="a", waited=0, **more):
    """Times are hours from the month's start. `who` is the user, the account and the partition."""
    user, account, partition = who.split(" ")
    elapsed = more.get("elapsed", more.get("now", end) - start)
    row = (
        f"\n{job}",
        user,
        more.get("account", account),
        partition,
        more.get("state", "COMPLETED"),
        at(start - waited),
    )
    return (*row, at(start), at(end), str(round(elapsed * 3600)), nodes, tres, tres, more.get("comment", ""))


def never_ran(eligible, end, tres=ONE, job=1):
    start = "Unknown" if end == "Unknown" else "None"
    return (str(job), "ada", "vision", "main", "", at(eligible), start, at(end), "0", "None assigned", "", tres, "")


def summary(start, end, *cards):
    entries = (f";gpu=GPU-{n},M,{percent},0,0,{(end - start) * 3600},{kind}" for n, (kind, percent) in enumerate(cards))
    return f"labslurm{{run={at(start)},{at(end)};node=a,4,0,0,0{''.join(entries)}}}"


def registered(start=-1, end="Unknown", tres=ALL_CARDS, nodes="a,b"):
    return f"|0|{at(start)}|{at(end)}|{tres}|{nodes}|Cluster Registered TRES\n"


def outage(start, end, state=DRAINED, reason="fan"):
    return f"a|{state}|{at(start)}|{at(end)}|{TWO}||{reason}\n"


def report(*rows, events=None, now=2000, queue=None, energy=None, is_private=False, **changes):
    cluster, now = replace(CLUSTER, **changes), int(at(now))
    month = Month("2026-03", ZERO, int(at(HOURS)), min(now, int(at(HOURS))))
    tally = Tally(cluster, month)
    tally.add_ended(rows)
    tally.add_unended(queue, now)
    service = Service(records.parse_events(registered() if events is None else events, month), month)
    return Tables(cluster, month, tally, service, energy or Energy()).report(is_private)


def named(rows, name):
    [row] = [it for it in rows if it.name == name]
    return row
