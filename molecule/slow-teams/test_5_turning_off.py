"""Limits are lifted in spare, and then teams go, under running and waiting jobs."""


def test_spare_is_free_of_the_limits_only_where_the_config_says_so(teams):
    teams.start("sam", "--gres=gpu:rtxa6000:4")
    borrowed, ordinary = (teams.submit("sam", f"{where} --gres=gpu:1") for where in ("-p spare", ""))
    teams.expect(borrowed, "State Reason", "PENDING QOSMaxGRESPerUser")
    teams.install(spare={"ignore_limits": True})
    teams.expect(borrowed, "State", "RUNNING")
    teams.expect(ordinary, "State Reason", "PENDING QOSMaxGRESPerUser")


def test_every_job_is_kept_when_teams_go(lab, teams):
    running = [teams.start("ada", "--gres=gpu:1"), teams.start("nora", "-p spare --gres=gpu:1")]
    waiting = [teams.submit("ada", "-H -p vision --gres=gpu:rtx3090:2"), teams.submit("pat", "-H -p spare -G 2")]
    lab.configure()
    assert "no longer teams.vision.owns" in lab.labslurm("install", "--yes")
    assert "No changes" in lab.labslurm("install", "--yes")
    assert [teams.show(job, "State RestartCnt") for job in running] == ["RUNNING 0"] * 2
    for host in ("control", "a"):
        left = "ls -d /etc/labslurm-teams.json /usr/local/libexec/labslurm/teams /etc/systemd/system/labslurm-teams.*"
        assert lab.on(host, f"{left} 2>/dev/null; grep -i team /usr/local/bin/sbatch; true") == ""

    lab.on("control", f"sudo scancel {' '.join(running)}; sudo scontrol release {','.join(waiting)}")
    for job in waiting:
        teams.expect(job, "State", "RUNNING")
    assert teams.show(teams.start("cleo", "--gres=gpu:rtxa6000:1"), "Account QOS") == "users normal"
