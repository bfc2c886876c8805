"""`lab gpus`, `run`, `shell`, `job` and `why`, for users of the directory who know no Slurm."""

import json
import re
import shlex

from lab import wait_until

SHOW_CARDS = "nvidia-smi -L"


def free(student):
    return {row["type"]: row["free"] for row in student.json("lab gpus")["gpus"]}


def why(student, job, reason):
    """Slurm takes a moment to settle on its reason."""
    return wait_until(lambda: (answer := student.json(f"lab why {job}"))["reason"] in reason.split("|") and answer)


def follow(student, answer):
    student.types(answer["command"])
    student.wait_for(answer["job"], "RUNNING")


def test_only_an_interactive_login_is_greeted(ada):
    assert "lab gpus" in ada.ssh("-tt", ada.login, typed="exit\n").stdout
    quiet = ada.types("bash -lc true")
    assert quiet.stdout + quiet.stderr == ""


def test_a_script_goes_from_nothing_to_its_figures(lab, ada):
    assert re.search(r"gpu +rtxa6000 +48 GB +1 of 1", ada.types("lab gpus").stdout)
    arguments = ["a b", "$HOME", "", "--", "it's", '"', "*", "\n#SBATCH --gres=gpu:2\r\n", "é"]
    script = (
        "import json, os, sys, time; print(json.dumps([os.getcwd(), os.environ['MINE'], sys.argv[1:]]), flush=True)"
    )
    script += "\nwhile not os.path.exists('/tmp/finish'): time.sleep(0.2)"
    program = shlex.join(["python3", "-c", script, *arguments])
    done = ada.types(f"cd /var/tmp && MINE=yes lab run --gpu-memory 40G --time 10m --name train -- {program}")
    job = ada.wait_for(done.stdout.strip(), "RUNNING")
    assert "$ sbatch --job-name=train --gres=gpu:rtxa6000:1 --time=0:10:00 " in done.stderr
    assert free(ada) == {"rtx3090": 1, "rtxa6000": 0}
    assert re.search(rf"ada holds 1 until .* \(job {job}\)", ada.types("lab gpus").stdout)

    uuid = re.search(r"GPU-[0-9a-f-]+", ada.types(f"srun --jobid={job} --overlap {SHOW_CARDS}").stdout)[0]
    wait_until(lambda: ada.json(f"lab job {job}")["gpus"], 180, pause=2)
    lab.on("gpu", "touch /tmp/finish")
    ada.wait_for(job, "COMPLETED")
    report = ada.json("lab job")
    assert (report["job"], report["state"], [card["uuid"] for card in report["gpus"]]) == (
        int(job),
        "COMPLETED",
        [uuid],
    )
    assert json.loads(lab.as_root("gpu", f"cat {report['output']}")) == ["/var/tmp", "yes", arguments]
    assert re.search(r"GPU 0 .*A6000, busy \d+% of the time", ada.types(f"lab job {job}").stdout)


def test_a_failed_job_says_why_it_ended(ada):
    job = ada.wait_for(ada.submit("lab run --gpus 0 -- sh -c 'exit 3'"), "FAILED")
    assert "failed with the exit code 3" in ada.types(f"lab job {job}").stdout


def test_a_shell_has_the_card_that_was_named(ada):
    shown = ada.ssh("-tt", ada.login, "lab shell --gpus 3090", typed=f"{SHOW_CARDS}; exit\n").stdout
    assert re.findall(r"GPU \d: (.*) \(UUID", shown) == ["NVIDIA GeForce RTX 3090"]


def test_a_job_that_waits_for_a_card_is_offered_another(ada, bob):
    bob.wait_for(bob.submit("lab run --gpus 3090 --time 1h -- sleep 3000"), "RUNNING")
    job = ada.submit("lab run --gpus 3090 --time 1h -- sleep 3000")
    answer = wait_until(lambda: (it := why(ada, job, "Resources"))["may_start"] and it)
    assert "gpu has no rtx3090 GPU free" in answer["explanation"]
    second = ada.submit("lab run --gpus 3090 --time 1h -- sleep 3000")
    assert why(ada, second, "Resources|Priority")["ahead"] == [{"job": job, "user": "ada"}]
    ada.types(f"scancel {second}")
    follow(ada, answer)


def test_a_job_that_waits_for_memory_is_offered_less(lab, ada, bob):
    total = int(lab.on("control", "sinfo -h -n gpu -o %m"))
    bob.wait_for(bob.submit(f"lab run --memory {total * 4 // 10}M -- sleep 3000"), "RUNNING")
    answer = why(ada, ada.submit(f"lab run --memory {total * 7 // 10}M -- sleep 3000"), "Resources")
    assert "of memory free" in answer["explanation"]
    follow(ada, answer)


def test_a_card_on_a_node_without_memory_is_not_free(lab, ada, bob):
    bob.wait_for(bob.submit("sbatch --parsable --gres=gpu:1 --mem=0 --wrap 'sleep 3000'"), "RUNNING")
    assert [row["used"] + row["free"] for row in ada.json("lab gpus")["gpus"]] in ([0, 1], [1, 0])


def test_a_job_waits_for_its_owners_limit(ada):
    first = ada.wait_for(ada.submit("lab run --time 1h -- sleep 3000"), "RUNNING")
    answer = why(ada, ada.submit("lab run -- sleep 3000"), "QOSMaxGRESPerUser")
    assert f"The limit for one user is 1 GPU at once. ada holds 1 (job {first})" in answer["explanation"]


def test_a_job_whose_dependency_failed_can_never_start(ada):
    first = ada.submit("sbatch --parsable --hold --wrap false")
    job = ada.submit(f"sbatch --parsable --dependency=afterok:{first} --wrap 'sleep 3000'")
    ada.types(why(ada, first, "JobHeldUser")["command"])
    answer = why(ada, job, "DependencyNeverSatisfied")
    assert answer["never"]
    assert f"job {first}, which failed" in answer["explanation"]
    follow(ada, answer)


def test_a_job_that_would_run_into_a_reservation_is_offered_less_time(lab, ada):
    create = "sudo scontrol create reservation ReservationName=repair Nodes=gpu Users=root Duration=60 Flags=MAINT"
    lab.on("control", f"{create} StartTime=now+2hours")
    try:
        answer = why(ada, ada.submit("lab run --time 5h -- sleep 3000"), "ReqNodeNotAvail|Resources")
        assert "gpu is reserved (repair) from" in answer["explanation"]
        follow(ada, answer)
        ada.types("scancel --me")
        wait_until(lambda: not lab.on("control", "squeue -h"))
        lab.on("control", "sudo scontrol update ReservationName=repair StartTime=now Duration=60")
        assert free(ada) == {"rtx3090": 0, "rtxa6000": 0}
        answer = why(ada, ada.submit("lab run --time 5m -- true"), "ReqNodeNotAvail|Resources")
        assert "gpu is reserved (repair) until" in answer["explanation"]
    finally:
        lab.on("control", "sudo scontrol delete ReservationName=repair")


def test_a_drained_node_has_no_free_card_and_is_named(lab, ada):
    lab.on("control", "sudo scontrol update NodeName=gpu State=DRAIN Reason='new fans'")
    try:
        assert free(ada) == {"rtx3090": 0, "rtxa6000": 0}
        answer = why(ada, ada.submit("lab run -- true"), "ReqNodeNotAvail|Resources")
        assert "gpu is drained: new fans" in answer["explanation"]
        assert not answer["never"]
    finally:
        lab.on("control", "sudo scontrol update NodeName=gpu State=RESUME")
