import pytest

from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.facts.accounts import parse_accounts
from labslurm.features.directory.import_groups import describe_left_out, groups_of, local_group, shared_groups
from labslurm.features.directory.named_groups import missing, new_uses

PASSWD = "ivy:x:1500:1500::/home/ivy:/bin/sh\nbo:x:1501:1501::/home/bo:/bin/sh\n"
GROUPS = "ivy:x:1500:\nbo:x:1501:\nvideo:x:44:ivy\ndocker:x:1001:ivy\ndata:x:1600:{}\n"
HOSTS = {host: parse_accounts(PASSWD, GROUPS.format(members)) for host, members in (("a", "ivy,bo"), ("b", "ivy"))}


def test_only_the_labs_own_groups_are_imported():
    assert groups_of(["ivy"], HOSTS) == ["data", "docker", "video"]
    assert shared_groups(HOSTS) == ["data"]


def test_an_import_widens_nobodys_access_and_says_what_it_leaves():
    group = local_group("data", HOSTS, ["ivy", "bo"])
    assert (group.gid, group.members) == (1600, ("ivy",))
    disputed, kept = describe_left_out([group], ["ivy", "bo"], HOSTS)
    assert disputed.startswith("bo is not in data on b")
    assert kept.startswith("ivy is in docker, video")


def test_every_key_that_names_a_group_is_checked():
    config = {
        "partitions": {"main": {"default": True}, "cv": {"allow_groups": ["a"]}},
        "access": {"admin_groups": ["b"]},
        "directory": {"type": "managed", "allow_groups": ["c"]},
    }
    assert [group for _, group in new_uses(Record(cluster_id="x"), Config.model_validate(config))] == ["a", "b", "c"]


@pytest.mark.parametrize(("group", "ending"), [("visoin", "Did you mean vision?"), ("zzz", "on the controller.")])
def test_a_missing_group_names_the_nearest(group, ending):
    assert missing(("partitions.cv.allow_groups", group), ["vision", "video"], Config()).remedy.endswith(ending)
