"""Teams come to a cluster that is in use."""

import pytest
from lab import wait_until
from remedies import finding


@pytest.mark.parametrize(
    ("teams", "cause"),
    [
        ({"vision": {"members": ["ada", "ghost"]}}, "teams.vision.members in labslurm.yml names ghost"),
        ({"vision": {"members": ["ada"], "owns": "z"}}, "teams.vision.owns in labslurm.yml names z"),
        ({"one": {"members": ["ada"], "owns": "a"}, "two": {"members": ["pat"], "owns": "a,b"}}, "which one owns"),
    ],
)
def test_a_team_that_cannot_be_is_refused_and_nothing_changes(lab, before, teams, cause):
    state = "sudo sha256sum /etc/slurm/slurm.conf /var/lib/labslurm/record.json && sacctmgr -nP show associations"
    earlier = lab.on("control", state)
    assert cause in before.install(status=2, teams=teams)
    assert lab.on("control", state) == earlier


def test_every_job_and_all_past_usage_is_kept(lab, before):
    past = before.submit("ada", "--gres=gpu:1", "sleep 2")
    before.expect(past, "State", "COMPLETED")
    running = before.start("nora", "-w a --gres=gpu:2")
    owners, strangers = (before.submit(user, "-w a --gres=gpu:1") for user in ("ada", "nora"))
    students = before.submit("sam", "--gres=gpu:1 --hold")

    output = before.install()
    assert f"job {strangers} of nora" in output
    assert f"job {owners} of ada" not in output
    assert "the team class is refused rtxa6000" in output
    assert "No changes" in lab.labslurm("install", "--yes")
    assert lab.on("control", f"sacct -nXPj {past} -o user,account,state") == "ada|users|COMPLETED"

    # It did not ask for spare, so the owner waits for it.
    before.expect(owners, "Account Partition State Reason", "vision vision,main PENDING Resources")
    assert before.show(running, "State RestartCnt PreemptTime") == "RUNNING 0 N/A"
    lab.on("control", f"sudo scontrol release {students}")
    before.expect(students, "Account State", "users RUNNING")
    lab.on("control", f"sudo scancel {running}")
    before.expect(owners, "Partition State", "vision RUNNING")

    assert before.show(strangers, "State") == "PENDING"
    remedy = f"scontrol update JobId={strangers} Partition=spare"
    assert remedy in output
    lab.on("control", f"sudo {remedy}")
    before.expect(strangers, "Partition State", "spare RUNNING")
    before.empty_queue()


def test_a_change_in_a_group_takes_effect_without_a_run(lab, teams):
    waiting = teams.submit("sam", "--hold")
    lab.as_root("control", "gpasswd -a nora students; gpasswd -d sam students")
    wait_until(lambda: (teams.account_of("nora"), teams.account_of("sam")) == ("students", "users"), 200, pause=2)
    wait_until(lambda: "Limit" in teams.run("sam", "sbatch --test-only -A students --wrap true", status=None))
    lab.on("control", f"sudo scontrol release {waiting}")
    teams.expect(waiting, "Account State", "students RUNNING")

    lab.as_root("control", "gpasswd -d nora students; gpasswd -a sam students; systemctl restart labslurm-teams")
    assert (teams.account_of("nora"), teams.account_of("sam")) == ("users", "students")


def test_the_first_job_of_someone_whose_primary_group_it_is_belongs_to_the_team(lab, teams):
    lab.as_root("control", "useradd -mu 5050 -g students pia")
    assert teams.show(teams.submit("pia", "--hold"), "Account QOS") == "students team-students"


def test_install_puts_back_what_was_changed_by_hand_and_doctor_names_who_has_left(lab, teams):
    lab.as_root("control", "sacctmgr -i modify qos team-students set MaxTRESPerUser=gres/gpu=9; userdel newt")
    doctor = lab.labslurm("doctor", status=None)
    assert "the QOS team-students" in doctor
    assert "names newt, which is no user" in finding(lab, "team-member-unknown")["cause"]
    lab.as_root("control", "useradd -Mu 5006 newt")
    lab.labslurm("install", "--yes")
    assert lab.on("control", "sacctmgr -nP show qos team-students format=maxtrespu") == "gres/gpu=4"
    assert "team" not in lab.labslurm("doctor", status=None).lower().replace(lab.name, "")
    teams.start("newt", "--gres=gpu:1")
