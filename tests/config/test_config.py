import shlex
import subprocess
import sys
from contextlib import suppress
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from labslurm.config.file import key_names, read_config
from labslurm.config.model import Config, NodeOptions
from labslurm.errors import InputError

DIGEST = "0" * 63 + "7"
BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "labslurm.yml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_config(tmp_path / "labslurm.yml")

    return write_and_read


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("", "cluster", "lab"),
        ("---\n# nothing\n", "cluster", "lab"),
        ("slurm:\npartitions:\nids:\ncluster:\n", "slurm.version", "24.11"),
        ("cluster: no", "cluster", "no"),
        ("ids:\n\xa0\xa0munge\xa0:\xa05", "ids.munge", 5),
        ("cluster: Vision", "cluster", "vision"),
        ("cluster: x # caf\xe9 \x85\n", "cluster", "x"),
        ("cluster: x\r\n".encode("utf-16"), "cluster", "x"),
        ("network: 192.0.2.7/24", "network", "192.0.2.0/24"),
        ("slurm: {version: 22.05}", "slurm.version", "22.05"),
        (f"slurm:\n  source:\n    url: https://example.org/s\n    sha256: {DIGEST}", "slurm.source.sha256", DIGEST),
        ("ids: {munge: 010}", "ids.munge", 10),
        ("slurm: {settings: {PreemptMode: off}}", "slurm.settings.PreemptMode", "OFF"),
        ("slurm: {settings: {RebootProgram: shutdown -r}}", "slurm.settings.RebootProgram", '"shutdown -r"'),
        ("partitions:\n  on:\n", "partitions.on.default", False),
        ("partitions:\n  a:\n    max_time: 12:00:00", "partitions.a.max_time", "12:00:00"),
        ("partitions: {a: {max_time: infinite}}", "partitions.a.max_time", "INFINITE"),
        ("partitions: {a: {default: yes}}", "partitions.a.default", True),
        ("partitions: {a: {gpus: t4}}", "partitions.a.gpus", ["t4"]),
        ("partitions: {a: {nodes: 'c[002:005], d[1,3]'}}", "partitions.a.nodes", "c[002-005],d[1,3]"),
        ("partitions: {a: {nodes: [x, 'c[0:4:2]']}}", "partitions.a.nodes", "x,c[0,2,4]"),
        ("partitions: {a: &a {priority: 3}, b: {<<: *a}}", "partitions.b.priority", 3),
        ("nodes: {a: {exclude_gpus: '00000000:3B:00.0'}}", "nodes.a.exclude_gpus", ["0000:3b:00.0"]),
        ("nodes:\n a:\n  exclude_gpus:\n  - 41:00.0\n  - gpu-5E", "nodes.a.exclude_gpus", ["0000:41:00.0", "GPU-5e"]),
        ("nodes: {a: {features: [no, 3090]}}", "nodes.a.features", ["no", "3090"]),
    ],
)
def test_values_come_out_as_meant_and_survive_the_record(read, text, key, value):
    config = read(text)
    stored = config.model_dump(mode="json")
    assert reduce(dict.get, key.split("."), stored) == value
    assert Config.model_validate(stored) == config


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("cluster: a\npartitons: {}", 2, "did you mean `partitions`"),
        ("partitions:\n  a:\n    MaxTime: 5", 3, "did you mean `max_time`"),
        ("partitions:\n  a:\n    OverSubscribe: 5", 3, "go under `settings`"),
        ("slurm:\nversion: 22.05", 2, "did you mean `slurm.version`"),
        ("password: hunter2", 1, "unknown key"),
        ("cluster: a\n\ncluster: b", 3, "first on line 1"),
        ("slurm:\n\tversion: 22.05", 2, "tab"),
        ("cluster: a\n---\ncluster: b", 2, "second YAML document"),
        ("cluster: 'hunter2", 1, "not valid YAML"),
        ("cluster:lab", 1, "space after each colon"),
        ("cluster: !vault hunter2", 1, "tag"),
        ("cluster: a b", 1, "one word"),
        ("network: 192.0.2.0", 1, "prefix length"),
        ("slurm: {version: 24.10}", 1, "22.05"),
        ("slurm: {source: {path: a}}", 1, "sha256"),
        ("slurm: {source: {path: a, debian_mirror: 'http://example.org'}}", 1, "exactly one"),
        ("slurm: {source: {debian_mirror: 'http://me:hunter2@example.org'}}", 1, "password"),
        ("slurm:\n  settings:\n    KillWait: 1\n    killwait: 2", 4, "repeats KillWait"),
        ("slurm:\n  settings:\n    clustername: x", 3, "use `cluster`"),
        ("slurm:\n  settings:\n    Include: x", 3, "cannot be set here"),
        ('slurm: {settings: {Licenses: "1\\nNodeName=x"}}', 1, "one line"),
        ("slurm: {settings: {Licenses: 1 NodeName=x}}", 1, "second key"),
        ("slurm: {settings: {Licenses: 'x#y'}}", 1, "cannot hold #"),
        ("slurm: {settings: {Licenses: 'x\\'}}", 1, "cannot hold \\"),
        ("slurm: {settings: {Licenses: ''}}", 1, "null"),
        ("slurm: {settings: {A=1 B: 2}}", 1, "one word"),
        ("ids: {munge: 0}", 1, "at least 1"),
        ("ids:\n  munge: 5\n  slurm: 5", 3, "differ"),
        ("partitions:\n  a: {default: true}\n  b: {default: true}", 3, "a already is"),
        ("partitions:\n  Default:", 2, "reserves"),
        ("partitions: {a: {max_time: 2 months}}", 1, "days-hours"),
        ("partitions: {a: {max_time: '59:00', default_time: 0-1}}", 1, "longer than max_time"),
        ("partitions: {a: {settings: {MaxTime: 1}}}", 1, "use `max_time`"),
        ("partitions: {a: {nodes: 'c[0-999999999]'}}", 1, "more than 10,000"),
        ("partitions: {a: {nodes: 'c[0-999]x[0-999]'}}", 1, "more than 10,000"),
        ("partitions: {a: {nodes: 'c[3-1]'}}", 1, "backwards"),
        ("partitions: {a: {nodes: '@all'}}", 1, "list of host names"),
        ("partitions: {a: {nodes: c[0-3]}}", 1, "in quotes"),
        ("nodes:\n  c[0:1]:\n  c[0-1]:", 3, "repeats c[0:1]"),
        ("nodes:\n  a:\n    exclude_gpus:\n      - GPU-1\n      - 0", 5, "UUID"),
        ("gpu_types: {NVIDIA RTX A6000: A6000}", 1, "lower-case"),
        ("a: &a [*a]", 1, "too many values"),
        pytest.param(BOMB, 6, "too many values", id="multiplying aliases"),
        pytest.param("[" * 50 + "]" * 50, 1, "too deeply", id="deep nesting"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_cause(read, text, line, words):
    with pytest.raises(InputError) as caught:
        read(text)
    message = f"{caught.value.cause} {caught.value.remedy}"
    assert f"labslurm.yml, line {line}: " in message
    assert words in message
    assert "hunter2" not in message


def test_every_fault_is_reported_at_once(read):
    with pytest.raises(InputError, match="line 1") as caught:
        read("nodez: {}\ncluster: a b\n")
    assert "line 2" in caught.value.evidence[0]


@pytest.mark.parametrize(
    ("contents", "words"),
    [(b"#" * 2_000_000, "larger than"), (b"\x7fELF\2\0\0\0", "not a text")],
    ids=["huge", "binary"],
)
def test_a_wrong_file_is_refused(read, contents, words):
    with pytest.raises(InputError, match=words):
        read(contents)


def test_a_source_path_is_relative_to_the_file(read, tmp_path):
    assert read(f"slurm: {{source: {{path: a/s.tar, sha256: {DIGEST}}}}}").slurm.source.path == tmp_path / "a/s.tar"


def test_a_node_gets_the_options_of_every_list_that_names_it(read):
    config = read("nodes:\n  c[01:03]: {features: [a, b]}\n  c02.lab.example: {features: [b, c], exclude_gpus: GPU-1}")
    assert config.options_for("c02") == NodeOptions(features=("a", "b", "c"), exclude_gpus=("GPU-1",))
    assert config.options_for("c2") == NodeOptions()


@given(st.text('aB1 ,="#\\\n\r\t\x85\u2028', max_size=8))
def test_no_setting_adds_anything_to_slurm_conf(text):
    with suppress(ValidationError):
        config = Config.model_validate({"slurm": {"settings": {"Licenses": text}}})
        line = f"Key={config.slurm.settings['Licenses']}"
        assert len(line.splitlines()) == len(shlex.split(line)) == 1
        assert not set(line) & set("#\\")
        assert Config.model_validate(config.model_dump(mode="json")) == config


@given(st.sampled_from(key_names()), st.text("a1 :-,[]{}&*!'\"\n~<", max_size=8))
def test_any_value_is_read_or_refused(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "any.yml"
    path.write_text("\n".join(" " * depth + f"{part}:" for depth, part in enumerate(key.split("."))) + f" {value}")
    with suppress(InputError):
        config = read_config(path)
        assert Config.model_validate(config.model_dump(mode="json")) == config


def test_the_types_do_not_import_ansible():
    code = "import sys, labslurm.inventory.model, labslurm.inventory.load; sys.exit('ansible' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
