"""What a later run can see of each role's work."""

import base64
import json
from functools import cache
from pathlib import Path

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from labslurm.catalog.bundle import ROLES

from .machine import MUNGE_KEY
from .slurm import CONF

SERVICES = {
    "time_sync": ["chrony"],
    "log_forwarding": ["labslurm-logs"],
    "quotas": ["labslurm-quotas"],
    "quota_mail": ["labslurm-quota-mail.timer"],
    "job_mail": ["labslurm-mail"],
    "sampler": ["labslurm-sampler"],
    "collector": ["labslurm-collector"],
    "slurm_enrol": ["labslurm-enrol.socket"],
    "gpus_need_job": ["labslurm-gpu-guard"],
    "job_ipc": ["labslurm-sweep-ipc.timer"],
    "reservation_flags": ["labslurm-reservations.timer"],
    "slurmdbd": ["slurmdbd", "slurmdbd-mariadb"],
    "nightly_backup": ["labslurm-backup.timer"],
    "monthly_report": ["labslurm-report.timer"],
    "backup_copies": ["labslurm-backup-copies.socket"],
    "node_exporter": ["labslurm-node-exporter", "labslurm-host-metrics"],
    "prometheus": ["labslurm-prometheus", "labslurm-alertmanager", "labslurm-notifier"],
    "former_controller": ["labslurm-former-controller.socket"],
}


@cache
def spec_of(role):
    specs = yaml.safe_load((ROLES / role / "meta/argument_specs.yml").read_bytes())
    return specs["argument_specs"]["main"].get("options", {})


def check_variables(role, variables):
    """As Ansible would for a plain playbook. A run of labslurm leaves that out."""
    given = json.loads(json.dumps({name: value for name, value in variables.items() if name in spec_of(role)}))
    assert not (errors := ArgumentSpecValidator(spec_of(role)).validate(given).error_messages), (role, errors)


def apply_role(host, role, variables):
    check_variables(role, variables)
    given = {name.removeprefix(f"{role}_"): value for name, value in variables.items()}
    host.roles[role] = variables
    match role:
        case "hosts_file":
            host.write("/etc/hosts", given["base64"])
        case "hosts_at_boot":
            host.files["/usr/local/libexec/labslurm/hosts-block"] = given["block"].encode()
            host.enabled.add("labslurm-hosts.service")
        case "lab_command" if given.get("enabled") is not False:
            host.files["/etc/labslurm-lab.json"] = given["site"].encode()
        case "service_accounts":
            for it in given["list"]:
                if f"\n{it['name']}:" not in host.text("/etc/passwd"):
                    host.files["/etc/passwd"] += f"{it['name']}:x:{it['uid']}:{it['gid']}::/:/bin/false\n".encode()
                    host.files["/etc/group"] += f"{it['name']}:x:{it['gid']}:\n".encode()
        case "packages":
            host.packages.update(given["names"])
        case "munge":
            host.files[MUNGE_KEY] = host.loaded_key = base64.b64decode(given["key_base64"])
            run_services(host, ["munge"])
        case "slurm_build":
            Path(given["result"]).write_text(given["prefix"])
        case "slurm_install":
            host.files[f"{given['prefix']}/sbin/slurmd"] = b""
            host.prefix = given["prefix"] if given.get("link", True) else host.prefix
        case "slurm_config":
            host.files |= {it["path"]: it["content"].encode() for it in given["files"]}
        case "slurmd" | "slurmctld":
            host.enabled.add(role)
            host.files[given["spool_dir" if role == "slurmd" else "state_dir"]] = b""
        case "mail_relay" if given.get("enabled") is False:
            host.remove(["/etc/labslurm-mail/relay.json"])
        case "mail_relay":
            password = base64.b64decode(given["password_base64"]).decode()
            host.files["/etc/labslurm-mail/relay.json"] = json.dumps(
                given["settings"] | {"password": password}
            ).encode()
        case "prometheus" if given.get("enabled") is False:
            host.remove(host.under("/etc/labslurm-monitoring").values())
            stop_services(host, SERVICES[role])
        case "prometheus":
            host.files |= {f"/etc/labslurm-monitoring/{it}": text.encode() for it, text in given["secrets"].items()}
            run_services(host, SERVICES[role])
        case "old_slurm":
            if given["state"] == "copied":
                host.files["/old/slurm.conf"] = host.files[CONF]
            elif given["state"] == "restored":
                host.files[CONF], host.prefix = host.files["/old/slurm.conf"], "/usr"
        case "apptainer" if given["prefix"]:
            host.files[f"{given['prefix']}/.labslurm-installed"] = b""
        case "retire":
            stop_services(host, given["units"])
            host.remove([path for path in host.files if any(map(Path(path).match, given["patterns"]))])
            host.prefix = None
        case _ if given.get("enabled") is False or given.get("side") == "none":
            stop_services(host, SERVICES.get(role, []))
        case _:
            run_services(host, SERVICES.get(role, []))


def run_services(host, units):
    host.enabled.update(units)
    host.active.update(units)


def stop_services(host, units):
    host.enabled.difference_update(units)
    host.active.difference_update(units)
