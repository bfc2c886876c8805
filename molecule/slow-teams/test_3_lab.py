"""`lab` and `labslurm reserve` among teams. Each job takes one core, since the hosts may have only two."""

import json

from lab import wait_until

SMALL = "--cpus 1 --memory 100M"


def cards(teams, user):
    return {(it["node"], it["type"]): it for it in json.loads(teams.run(user, "lab gpus --json"))["gpus"]}


def lab_run(teams, user, options, command="sleep 3000"):
    """The job's id, and what the user is told."""
    job, _, told = teams.run(user, f"lab run {SMALL} {options} -- {command}").partition("\n")
    return job, told


def explained(teams, user, job, words):
    def answer():
        told = json.loads(teams.run(user, f"lab why {job} --json"))
        return told if words in told["explanation"] and told["reason"] != "None" else None

    return wait_until(answer, pause=1)


def test_each_person_is_told_what_is_theirs(teams):
    for user, access in (("ada", "own open open"), ("sam", "borrow open open"), ("cleo", "borrow open forbidden")):
        assert [it["access"] for it in cards(teams, user).values()] == access.split()
    assert "may use only rtx3090 cards" in teams.run("cleo", "lab run --gpus a6000 -- true", status=2)
    assert "Add --spare" in teams.run("nora", "lab run --gpus 3090:2 -- true", status=2)
    for user, options, where in (("cleo", "", "b class"), ("ada", "--gpus 3090:2", "a vision")):
        teams.expect(lab_run(teams, user, options)[0], "State NodeList Account", f"RUNNING {where}")


def test_a_job_borrows_on_labs_advice_and_is_warned_and_requeued(teams):
    teams.start("pat", "--gres=gpu:rtx3090:1")
    waiting, _ = lab_run(teams, "nora", "--gpus 3090")
    teams.run("nora", explained(teams, "nora", waiting, "b has no rtx3090 GPU free")["command"])
    teams.expect(waiting, "State Partition", "RUNNING spare")
    teams.run("nora", f"scancel {waiting}")

    saves = """sh -c 'trap "touch saved" TERM; touch ready; while :; do sleep 1; done'"""
    borrower, told = lab_run(teams, "nora", "--spare --gpus 3090:2", saves)
    assert "requeued" in told
    wait_until(lambda: teams.run("nora", "ls ready 2>/dev/null; true", host="a"), pause=1)
    assert [it["borrowed"] for it in cards(teams, "ada")["a", "rtx3090"]["holders"]] == [True]
    owner, _ = lab_run(teams, "ada", "--gpus 3090:2")
    teams.expect(owner, "State", "RUNNING", 240)
    assert teams.show(borrower, "State RestartCnt") == "PENDING 1"
    assert teams.run("nora", "ls saved", host="a") == "saved"


def test_a_reservation_that_cannot_be_meant_changes_nothing(lab, teams):
    for options, cause in (
        ("--team visoin --nodes b --for 1h", "no team visoin"),
        ("--people ada,nobody-here --nodes b --for 1h", "knows no user nobody-here"),
        ("--team vision --nodes c --for 1h", "c is not a host"),
        ("--team vision --nodes b --from 2020-01-01 --for 1h", "in the past"),
        ("--team class --gpus a6000:1 --for 1h", "may not use rtxa6000"),
        ("--team vision --gpus a6000:5 --for 1h", "only 4"),
    ):
        assert cause in lab.labslurm("reserve", *options.split(), status=2)
    assert "No reservations" in lab.on("control", "scontrol show reservations")


def test_a_reserved_node_is_the_teams_without_a_flag_and_no_job_is_ended(lab, teams):
    before = teams.start("nora", "--gres=gpu:rtxa6000:1 -t 60")
    asked = ("reserve", "--team", "students", "--nodes", "b", "--for", "1h")
    assert f"job {before} of nora on b" in lab.labslurm(*asked, status=1)
    assert lab.json("reserve") == {"reservations": []}
    lab.labslurm(*asked, "--yes")
    outsider = teams.submit("pat", "--gres=gpu:rtxa6000:1 -t 10")
    member = teams.start("sam", "--gres=gpu:rtxa6000:1 -t 600")
    waiting = teams.submit("sam", "--gres=gpu:rtxa6000:4 -t 600")
    explained(teams, "pat", outsider, "b is reserved (deadline-students)")
    [listed] = lab.json("status")["reservations"]
    assert (listed["teams"], listed["nodes"], listed["jobs"]) == (["students"], ["b"], [member])

    assert member in lab.labslurm("reserve", "--end", "students")
    wait_until(lambda: "No reservations" in lab.on("control", "scontrol show reservations"), pause=1)
    assert [teams.show(job, "State") for job in (before, member)] == ["RUNNING"] * 2
    assert teams.show(waiting, "PriorityLong") != "0"
    teams.run("nora", f"scancel {before}")
    teams.expect(outsider, "State", "RUNNING")


def test_reserved_cards_open_and_close_by_themselves(lab, teams):
    """The period is moved by hand, so that nothing waits for it."""
    named = "ReservationName=deadline-pat.b"

    def move(times):
        lab.as_root("control", f"scontrol update {named} {times}; systemctl start labslurm-reservations.service")

    day = lab.on("control", "date -d '2 days' +%F")
    lab.labslurm("reserve", "--people", "pat", "--gpus", "a6000:1", "--from", day, "--until", day)
    assert "MAGNETIC" not in lab.on("control", "scontrol show reservations")
    move("StartTime=now")
    assert [cards(teams, user)["b", "rtxa6000"]["free"] for user in ("pat", "nora")] == [4, 3]
    outsider = teams.submit("nora", "--gres=gpu:rtxa6000:4 -t 10")
    explained(teams, "nora", outsider, "only 3 rtxa6000 GPUs free for it")
    member = teams.start("pat", "--gres=gpu:rtxa6000:1 -t 600")
    assert teams.show(member, "Reservation") == "deadline-pat.b"
    waiting = teams.submit("pat", "--gres=gpu:rtxa6000:4 -t 600")
    assert "passed" in str(lab.json("verify"))

    move("EndTime=now+20")
    wait_until(lambda: "No reservations" in lab.on("control", "scontrol show reservations"), pause=1)
    assert teams.show(member, "State") == "RUNNING"
    assert teams.show(waiting, "PriorityLong") != "0"


def test_shards_and_time_limits_are_plain_to_a_student(teams):
    teams.install(nodes={"b": {"shards": 4}}, scheduling={"default_time": "1d", "max_time": "7d"})
    job, told = lab_run(teams, "nora", "--shards 3090:3")
    assert "memory is not fenced" in told
    assert "ended after 1 d" in told
    teams.expect(job, "State TimeLimit", "RUNNING 1-00:00:00")
    row = cards(teams, "nora")["b", "rtx3090"]
    assert (row["free"], row["free_shards"], row["holders"][0]["shards"]) == (0, 1, 3)
    second, _ = lab_run(teams, "sam", "--shards 3090:2")
    teams.run("sam", explained(teams, "sam", second, "only 1 rtx3090 shard free")["command"])
    teams.expect(second, "State", "RUNNING")
    teams.empty_queue()
    teams.install()
