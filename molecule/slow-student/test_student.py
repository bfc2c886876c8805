"""A student's years on a cluster whose homes are not shared. The tests run in order."""

import re
import shlex

import pytest
from campus import Campus
from lab import wait_until
from person import Person
from remedies import finding

HOSTS = ("control", "a", "new")
MANAGED = {"directory": {"type": "managed"}}
ADD_CLASS = ("user", "add", "--csv", "class.csv", "--passwords-to")
SBATCH = "sbatch --parsable --wait --mem=100M"


@pytest.fixture(scope="module")
def laptop(lab):
    return Person(lab, "old-laptop")


@pytest.fixture(scope="module")
def new_laptop(lab):
    return Person(lab, "new-laptop")


def as_kai(lab, script, status=0):
    return lab.on("control", "sudo -iu kai sh -e", typed=script, status=status)


def follow(lab, text):
    lab.labslurm(*shlex.split(re.search(r"labslurm ((?:user|group) [^`\n]+)", text)[1]))


def test_a_class_is_added_from_its_list(lab, laptop):
    lab.configure(**MANAGED)
    lab.labslurm("install")
    key = laptop.public_key.read_text().strip()
    (lab.folder / "class.csv").write_text(f"Username,Full name,E-mail,SSH key\nkai,Kai Öz,kai@lab.example,{key}\n")
    assert "Added kai." in lab.labslurm(*ADD_CLASS, "first.csv")
    assert laptop.run("kai", None, "pwd") == "/home/kai"


def test_the_list_is_given_again_with_a_new_row_and_a_changed_one(lab):
    sheet = lab.folder / "class.csv"
    sheet.write_text(sheet.read_text().replace("Kai Öz", "Kai Öz-Li") + "zoe,Zoe,,\n")
    output = lab.labslurm(*ADD_CLASS, "second.csv")
    assert "Added zoe." in output
    assert "class.csv:2: kai has the full name Kai Öz." in output
    assert "kai" not in (lab.folder / "second.csv").read_text().splitlines()[1]
    password = (lab.folder / "first.csv").read_text().split()[1].removeprefix("kai,")
    assert lab.on("a", "sudo -u nobody su kai -c 'echo; whoami' 2>/dev/null", typed=f"{password}\n") == "kai"
    follow(lab, output)
    assert lab.labslurm(*ADD_CLASS, "third.csv").endswith("2 whom the directory has already.")


def test_a_batch_job_runs_from_home_on_a_node_that_is_added_later(lab, laptop):
    output = lab.labslurm("add-node", "new", "--address", lab.hosts()["new"]["address"])
    assert "passed     new: sbatch as kai, a user of the directory, writes in their home" in output
    lab.on("new", "sudo rm -r /home/kai")
    job = laptop.run("kai", None, f"{SBATCH} -w new --gres=gpu:1 --wrap 'pwd; nvidia-smi -L | wc -l'")
    assert lab.on("new", f"sudo cat /home/kai/slurm-{job}.out; stat -c %U:%a /home/kai") == "/home/kai\n1\nkai:700"
    assert "No changes" in lab.labslurm("install")


def test_the_key_of_a_lost_laptop_is_replaced(lab, laptop, new_laptop):
    laptop.run("kai", None, "mkdir -p .ssh; cat >.ssh/authorized_keys", "a", [laptop.public_key.read_text()])
    assert [laptop.run("kai", None, host=host) for host in HOSTS] == [""] * 3
    lab.labslurm("user", "add-key", "kai", new_laptop.public_key)
    assert "old-laptop (in the directory, and authorized_keys on a)" in lab.labslurm("user", "list-keys", "kai")
    lab.labslurm("user", "remove-key", "kai", "old-laptop")
    assert [laptop.run("kai", None, host=host) for host in HOSTS] == [None] * 3
    assert [new_laptop.run("kai", None, host=host) for host in HOSTS] == [""] * 3
    assert "lacks the key" in lab.labslurm(*ADD_CLASS, "fourth.csv")
    assert [key["comment"] for key in lab.json("user", "list-keys", "kai")["keys"]] == ["new-laptop"]


def test_a_shell_and_an_address_change(lab):
    assert "is not a login shell on" in lab.labslurm("user", "change", "zoe", "--shell", "/bin/zsh", status=2)
    lab.labslurm("user", "change", "zoe", "--shell", "/bin/dash", "--mail", "zoe@lab.example")
    assert lab.on("new", "getent passwd zoe").endswith(":/bin/dash")
    assert [user["mail"] for user in lab.json("user", "list")["users"]] == ["kai@lab.example", "zoe@lab.example"]


def test_a_group_is_joined_and_left(lab):
    def allow(group):
        lab.configure(**MANAGED, partitions={"main": {"default": True}, "cv": {"allow_groups": [group]}})

    def may_submit():
        return "in partition cv" in as_kai(lab, "sbatch --test-only -p cv --wrap true", status=None)

    def job_has_it():
        """slurmctld reads a job's groups and a partition's users on two timers, each of ten seconds."""
        return "vision" in as_kai(lab, "srun -Q --mem=100M id -Gn </dev/null")

    lab.labslurm("group", "add", "vision")
    allow("visoin")
    assert "Did you mean vision?" in lab.labslurm("install", "--yes", status=1)
    allow("vision")
    lab.labslurm("install", "--yes")
    assert not may_submit()
    lab.labslurm("group", "add-member", "vision", "kai")
    wait_until(lambda: may_submit() and job_has_it(), 30)
    assert "vision" in as_kai(lab, "srun -Q -p cv --mem=100M id -Gn </dev/null")
    assert "partitions.cv.allow_groups names vision" in lab.labslurm("group", "remove", "vision", status=2)
    lab.labslurm("group", "remove-member", "vision", "kai")
    wait_until(lambda: not (may_submit() or job_has_it()), 30)


def test_a_directory_that_is_down_is_not_taken_for_a_missing_group(lab):
    lab.configure(**MANAGED, partitions={"main": {"default": True}, "cv": {"allow_groups": ["robots"]}})
    lab.on("control", "sudo systemctl stop labslurm-slapd")
    output = lab.labslurm("plan", status=1)
    lab.on("control", "sudo systemctl start labslurm-slapd")
    assert "robots, which cannot be looked up while the directory does not answer" in output


def test_output_is_fetched_from_a_node_that_takes_no_login(lab, new_laptop):
    settings = {"settings": {"ScronParameters": "enable"}}
    lab.configure(**MANAGED, access={"ssh_needs_job": True}, storage={"scratch": True}, slurm=settings)
    assert "a user without a job can fetch files, and no card" in lab.labslurm("install", "--yes")
    as_kai(lab, f"{SBATCH} -w new -o result --wrap 'echo 42'")
    assert new_laptop.run("kai", None, host="new") is None
    assert new_laptop.run("kai", None, "labslurm-fetch new:result >/dev/null && cat result") == "42"
    assert "not found" in lab.on("control", "sudo -iu zoe labslurm-fetch new:/home/kai/result", status=1)
    assert "Permission denied" in as_kai(lab, "echo put result other | labslurm-fetch -b - new", status=1)
    assert "No changes" in lab.labslurm("install")


def test_a_group_that_nothing_needs_is_removed(lab):
    lab.labslurm("group", "remove", "vision")
    assert lab.on("a", "getent group vision", status=2) == ""


def test_a_scripts_own_tmpdir_reaches_its_steps(lab):
    script = "srun printenv TMPDIR; export TMPDIR=/var/tmp; srun printenv TMPDIR"
    job = as_kai(lab, f"{SBATCH} -w a -o tmpdirs --wrap '{script}'")
    ours, theirs = lab.on("a", "sudo cat /home/kai/tmpdirs").split()
    assert (ours.endswith(f"/labslurm-jobs/{job}.a"), theirs) == (True, "/var/tmp")


def test_the_logs_of_an_array_have_the_nodes_lines(lab):
    array = as_kai(lab, f"{SBATCH} -w a --array=1-3 -o /dev/null --wrap true")
    raw = dict(line.split() for line in lab.on("control", f"squeue -hr -t all -j {array} -o '%K %A'").splitlines())

    def launched(job):
        return set(re.findall(r"Launching batch (?:job |JobId=)(\d+)", lab.labslurm("logs", "--job", job)))

    assert launched(f"{array}_2") == {raw["2"]}
    assert launched(array) == set(raw.values())


def test_scrontab_works_once_it_is_turned_on(lab):
    as_kai(lab, "echo '0 3 1 1 * true' >table; scrontab table")
    assert as_kai(lab, "squeue -h --me -o %r; scrontab -r") == "BeginTime"


def test_a_home_of_an_old_uid_is_refused_and_handed_over(lab):
    lab.on("a", "sudo sh -c 'mkdir /home/sam; touch /home/sam/thesis; chown -R 1700:1700 /home/sam'")
    refusal = lab.labslurm("user", "add", "sam", typed="sam-pw-12345\n", status=2)
    assert ("/home/sam on a belongs to uid 1700" in refusal, "--take-home" in refusal) == (True, True)
    lab.labslurm("user", "add", "sam", "--take-home", typed="sam-pw-12345\n")
    assert lab.on("a", "sudo stat -c %U:%G /home/sam /home/sam/thesis").split() == ["sam:sam"] * 2
    lab.on("new", "sudo chown -R 1700:1700 /home/sam")
    found = finding(lab, "directory-home-owner")
    assert found["hosts"] == ["new"]
    follow(lab, found["remedy"])
    lab.on("control", f"sudo -iu sam {SBATCH} -w new --wrap true")
    assert lab.json("doctor")["findings"] == []


def test_an_imported_user_keeps_their_groups_after_userdel(lab):
    for host in HOSTS:
        lab.on(host, "sudo sh -c 'groupadd -g 1600 data; groupadd -g 1601 old; useradd -m -u 1500 -G data ivy'")
    lab.on("a", "sudo install -m 640 -g data /etc/hostname /srv/results")
    assert "Imported the groups data." in lab.labslurm("user", "import", "ivy")
    lab.on("a", "sudo userdel ivy && sudo groupdel data")
    assert lab.on("a", "sudo -u ivy cat /srv/results") == "a"
    assert "Imported the groups old." in lab.labslurm("group", "import")
    groups = {group["name"]: (group["gid"], group["members"]) for group in lab.json("group", "list")["groups"]}
    assert (groups["data"], groups["old"]) == ((1600, ["ivy"]), (1601, []))


def test_a_node_that_leaves_says_whose_files_stay(lab):
    output = lab.labslurm("remove-node", "new", "--yes")
    assert "/home/kai, of kai" in output
    assert "/home/zoe" not in output
    assert lab.on("new", "ls /etc/pam.d/slurm /usr/local/bin/labslurm-fetch 2>/dev/null", status=2) == ""


def test_the_student_is_removed(lab, new_laptop):
    wait_until(lambda: lab.on("control", "pgrep -u kai; squeue -h") == "")
    assert "Their home folder stays: /home/kai on a,control" in lab.labslurm("user", "remove", "kai")
    assert new_laptop.run("kai", None) is None


def test_the_first_job_of_a_user_of_an_outside_ldap_server(lab, laptop):
    campus = Campus(lab, "ldap")
    lab.configure(directory=campus.ldap())
    assert "sbatch as lena, a user of the directory" in lab.labslurm("install", "--yes")
    lab.on("a", "sudo rm -r /home/lena")
    job = laptop.run("lena", campus.passwords["people"], f"{SBATCH} --wrap pwd")
    assert lab.on("a", f"sudo cat /home/lena/slurm-{job}.out") == "/home/lena"


def test_without_a_directory_nothing_of_it_stays_and_jobs_run(lab):
    lab.configure()
    assert "passed     a: sbatch" in lab.labslurm("install", "--yes")
    assert lab.on("a", "ls /etc/pam.d/slurm /usr/local/libexec/labslurm/make-home 2>/dev/null", status=2) == ""
