"""`labslurm backup` and `labslurm restore`."""

import functools
import getpass
import os
from pathlib import Path
from typing import Annotated

import typer

from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import has_terminal, messages, print_section, results
from labslurm.errors import InputError

VARIABLE = "LABSLURM_BACKUP_PASSPHRASE"
SHORTEST_PASSPHRASE = 12
PassphraseOption = Annotated[
    Path | None,
    typer.Option("--passphrase-file", help="Read the passphrase from this file.", show_default=f"${VARIABLE}, or ask"),
]


def backup(
    cluster: ClusterFlags,
    out: Annotated[
        Path | None, typer.Option(help="Also write an encrypted copy on this machine: a new file, or in this folder.")
    ] = None,
    passphrase_file: PassphraseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save the queue, settings, keys, accounting and managed directory in one archive on the controller.

    Example: labslurm backup --out /mnt/safe
    """
    from labslurm.checks.finding import refuse_faults
    from labslurm.checks.recovery import check_restore_finished
    from labslurm.cli import json_models
    from labslurm.engine.backup_files import export, require_free
    from labslurm.engine.contact import make_contact
    from labslurm.phases.backup import take_backup

    spec, copy = cluster.load(), None
    if out:
        require_free(out)
    elif passphrase_file:
        raise InputError("--passphrase-file is for the copy that leaves the controller", "Say where with --out.")
    passphrase = _passphrase(cluster, passphrase_file, new=True) if out else ""
    with cluster.run("backup", spec=spec) as ctx:
        contact = make_contact(ctx, lock="backup", only_controller=True)
        record = contact.installed_record()
        refuse_faults(check_restore_finished(record, "backup"))
        path = take_backup(ctx, record, "backup")
        if out:
            with ctx.report.phase("Copying it here, encrypted"):
                copy = export(ctx.pool[contact.controller], path, out, passphrase)
    if as_json:
        json_models.Backup.print({"controller": contact.controller, "path": path, "copy": copy and str(copy)})
        return
    results.print(f"The backup is {contact.controller}:{path}")
    if copy:
        results.print(f"Its encrypted copy is {copy}. Without the passphrase, nobody can open it.")
    else:
        messages.print("It would be lost with that disk: --out FOLDER also writes an encrypted copy on this machine.")
    messages.print("Homes and shared folders are not in it.")


def restore(
    cluster: ClusterFlags,
    flags: ChangeFlags,
    archive: Annotated[
        str | None, typer.Argument(help="A backup's file.", show_default="the newest nightly copy that a host keeps")
    ] = None,
    from_host: Annotated[
        str | None, typer.Option("--from", metavar="HOST", help="Take a nightly copy that this host keeps.")
    ] = None,
    on_controller: Annotated[
        bool, typer.Option("--on-controller", help="The archive is on the controller, not on this machine.")
    ] = False,
    passphrase_file: PassphraseOption = None,
    key_file: Annotated[
        Path | None,
        typer.Option(help="Open a nightly copy with a key in this file.", show_default="the one that `install` made"),
    ] = None,
    kill_unknown_jobs: Annotated[
        bool, typer.Option("--kill-unknown-jobs", help="Kill the running jobs that cannot go on, instead of waiting.")
    ] = False,
) -> None:
    """Rebuild a lost controller from a backup, on the host that the inventory names as the controller.

    Example: labslurm restore
    Example: labslurm restore lab-20270104T030000Z-backup.tar.age
    """
    from dataclasses import replace

    from labslurm.cli.summary import print_outcome
    from labslurm.cluster.new_defaults import with_defaults
    from labslurm.config.model import Config
    from labslurm.engine.backup_files import check, opened
    from labslurm.engine.encryption import Secrets
    from labslurm.phases import find_backup
    from labslurm.phases.restore import Source
    from labslurm.plan.diffs import setting_changes
    from labslurm.workflows import restore as restoring

    if on_controller and (from_host or not archive):
        raise InputError("--on-controller needs an archive's name, and does not go with --from", "Give one of the two.")
    spec, source = cluster.load(), None
    secrets = Secrets(
        functools.cache(lambda: _passphrase(cluster, passphrase_file, new=False)),
        functools.cache(lambda: _keys(cluster, key_file)),
    )
    if key_file or not archive:
        secrets.keys()  # Before any host is asked.
    if archive and not (on_controller or from_host):
        with opened(Path(archive), secrets) as stream:
            source = Source(check(stream, archive), lambda: opened(Path(archive), secrets))
    with flags.run(cluster, "restore", spec) as (ctx, contact):
        if archive and on_controller:
            source = find_backup.on_controller(ctx, contact, archive, secrets)
        source = source or find_backup.kept_copy(ctx, contact, from_host, archive, secrets)
        options = flags.options("restore", replace(contact, record=source.backup.record))
        outcome = restoring.restore(ctx, contact, options, source, kill_unknown_jobs)
    print_outcome(outcome)
    changed, gone = setting_changes(with_defaults(Config(), outcome.record.defaults), outcome.record.config)
    settings = [*changed, *(line.replace(": true", ": false") for line in gone)]
    if not spec.config_path:
        title = "There is no labslurm.yml, so the backup's settings were used. Put them in one:"
        print_section(title, settings, style=None)


def _keys(cluster: ClusterFlags, file: Path | None) -> list[bytes]:
    from labslurm.config.identity import SecretSource
    from labslurm.engine.backup_keys import key_file, own_keys, parse_keys
    from labslurm.inventory.secret_source import read_secret

    keys = parse_keys(read_secret(SecretSource.model_construct(file=file), cluster.access)) if file else own_keys()
    if not keys:
        raise InputError(
            f"a nightly copy needs a key, and {file or key_file()} has no whole line that starts with AGE-SECRET-KEY-1",
            "Pass --key-file with the file that `labslurm install` made, or with one from age-keygen.",
        )
    return keys


def _passphrase(cluster: ClusterFlags, file: Path | None, new: bool) -> str:
    from labslurm.config.identity import SecretSource
    from labslurm.inventory.secret_source import read_secret

    if file or VARIABLE in os.environ:
        source = SecretSource.model_construct(file=file, env=None if file else VARIABLE)
        passphrase = read_secret(source, cluster.access)
        os.environ.pop(VARIABLE, None)  # Else ssh and Ansible would inherit it.
    elif not has_terminal():
        raise InputError(
            "the backup needs a passphrase, and there is no terminal to ask on",
            f"Pass --passphrase-file, or set {VARIABLE}.",
        )
    else:
        passphrase = getpass.getpass("The backup's passphrase: ")
        if new and getpass.getpass("The same again: ") != passphrase:
            raise InputError("the two passphrases differ", "Run this again.")
    if new and len(passphrase) < SHORTEST_PASSPHRASE:
        raise InputError(
            f"the passphrase is shorter than {SHORTEST_PASSPHRASE} characters",
            "Choose a longer one: whoever guesses it can be root on every node.",
        )
    return passphrase
