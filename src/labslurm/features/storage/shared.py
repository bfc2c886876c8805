"""Which host mounts or serves which shared folder, and what stands in the way."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from labslurm.checks.accounts import ALIGN, check_accounts
from labslurm.checks.finding import Finding
from labslurm.cluster.record import HostRecord, Record
from labslurm.config.workspace import SharedFolder
from labslurm.facts.host import HostFacts
from labslurm.features.storage.seen import Folder, Seen
from labslurm.plan.tasks import Task

MOUNTER = "/usr/local/libexec/labslurm/shared-folders"


def _names(name: str, host: HostRecord) -> set[str]:
    return {name, host.inventory_name, host.address, host.hostname, host.fqdn or name, host.fast_address or name}


def served(record: Record, host: str) -> list[str]:
    """Nothing is exported by a host that is alone."""
    serves = host == record.file_server and len(record.hosts) > 1
    return [folder.path for folder in record.config.storage.shared if serves and not folder.origin]


def sources(record: Record, host: str) -> dict[str, str]:
    """What a host needs mounted, by path. A server has the folder itself."""
    client, own = record.hosts[host], _names(host, record.hosts[host])

    def source(folder: SharedFolder) -> str:
        if folder.origin:
            return (client.fast_address and folder.fast_from) or folder.origin
        server = record.hosts[record.file_server]
        return f"{(client.fast_address and server.fast_address) or server.address}:{folder.path}"

    wanted = {folder.path: source(folder) for folder in record.config.storage.shared}
    return {path: source for path, source in wanted.items() if source not in {f"{name}:{path}" for name in own}}


def options(record: Record) -> dict[str, tuple[str, ...]]:
    return {folder.path: folder.options for folder in record.config.storage.shared if folder.options}


def same_source(record: Record, one: str, other: str) -> bool:
    (server, export), (other_server, other_export) = (text.rstrip("/").rpartition(":")[::2] for text in (one, other))
    aliases = any({server, other_server} <= _names(name, host) for name, host in record.hosts.items())
    twins = any({one.rstrip("/"), other} == {it.origin, it.fast_from} for it in record.config.storage.shared)
    return twins or (export == other_export and (server == other_server or aliases))


def to_mount(record: Record, host: str, seen: Seen) -> dict[str, str]:
    """Leaves out what the administrator has mounted already."""
    folders = defaultdict(Folder, seen.folders)
    wanted = sources(record, host)
    return {path: source for path, source in wanted.items() if folders[path].ours or not folders[path].mounted}


def moves(record: Record, host: str, seen: Seen) -> tuple[dict[str, Folder], dict[str, Folder]]:
    """The folders that are about to be mounted, and those about to be unmounted."""
    wanted, folders = to_mount(record, host, seen), defaultdict(Folder, seen.folders)
    given = options(record)
    going = {
        path: it
        for path, it in folders.items()
        if it.ours and it.mounted and (it.ours, it.options) != (wanted.get(path), given.get(path, ()))
    }
    return {path: folders[path] for path in wanted if path in going or not folders[path].mounted}, going


def hidden(record: Record, host: str, seen: Seen) -> list[str]:
    """The folders whose files a mount hides for the first time."""
    return [path for path, it in moves(record, host, seen)[0].items() if it.has_files and not it.ours]


def mounts_task(record: Record, host: str, seen: Seen) -> Task:
    wanted = to_mount(record, host, seen)
    coming, going = moves(record, host, seen)
    given = {path: list(its) for path, its in options(record).items() if path in wanted}
    words = [f"unmounts {path}" for path in going]
    words += [
        f"mounts {wanted[path]} at {' with '.join(filter(None, (path, ','.join(given.get(path, ())))))}"
        for path in coming
    ]
    return Task(
        host,
        "shared_mounts",
        {"shared_mounts_sources": wanted, "shared_mounts_options": given},
        unstamped={"shared_mounts_administrator": seen.ssh_account},
        watched=(MOUNTER, "/etc/systemd/system/labslurm-shared-folders.service", "/etc/slurm/shared-folders.json"),
        enables=("labslurm-shared-folders",),
        fault=", ".join(words) or None,
        needs_empty_node=bool(going) or any(it.has_files or it.users for it in coming.values()),
        needs_test=bool(wanted),
        undoes=not wanted,
    )


def check_folders(record: Record, host: str, seen: Seen) -> Iterator[Finding]:
    def finding(id: str, cause: str, remedy: str, *evidence: str) -> Finding:
        return Finding(id, (host,), cause, remedy, evidence)

    wanted = sources(record, host)
    coming, going = moves(record, host, seen)
    if seen.is_container and (coming or served(record, host)):
        yield finding("nfs-in-container", "it is a container, which cannot use NFS", "Remove storage.shared.")
        return
    for path, it in seen.folders.items():
        theirs = None if it.ours else it.mounted or it.fstab
        if theirs and path in served(record, host):
            cause = f"{path} is itself a mount of {theirs}"
            yield finding("mounted-otherwise", cause, f'Give it `from: "{theirs}"` in labslurm.yml.')
        elif theirs and path in wanted and not same_source(record, theirs, wanted[path]):
            cause = f"{path} is a mount of {theirs}, not of {wanted[path]}"
            yield finding("mounted-otherwise", cause, "Correct `from`, or unmount it and take it out of /etc/fstab.")
        elif theirs and path in coming:
            cause = f"/etc/fstab lists {path}, but it is not mounted"
            yield finding("not-mounted", cause, f"Run `mount {path}` there, or take it out of /etc/fstab.")
        elif not it.plain and (path in coming or path in served(record, host)):
            yield finding("not-a-folder", f"{path} is a link or a file", "Share the real folder, by its own path.")
        elif path in coming and it.local_taken and it.has_files:
            cause = f"{path}.local is taken, so the files in {path} would be out of reach"
            yield finding("local-taken", cause, f"Move {path}.local away.")
        elif (path in coming or path in going) and (users := [user.text for user in it.users if not user.in_job]):
            remedy = "Have those users log out and end their programs, then run this again."
            yield finding("folder-in-use", f"{path} is in use", remedy, *users[:8])
        elif theirs and path in wanted and path in options(record):
            cause = f"you have mounted {path} yourself, so its `options` in labslurm.yml do not apply"
            yield finding("options-unused", cause, "Put them in /etc/fstab there, or take that line out.").as_warning()
        elif not it.answers:
            cause = f"the server of {path}, {it.mounted}, does not answer"
            yield finding("server-silent", cause, "Bring that server back.").as_warning()
    for path in hidden(record, host, seen):
        cause = f"the shared {path} will hide the files that it has there"
        yield finding("files-hidden", cause, f"They stay at {path}.local, and are not copied.").as_warning()


def check_server(previous: Record, record: Record) -> Iterator[Finding]:
    """Another server would show the users empty folders."""
    before, after = ({it.path for it in each.config.storage.shared if not it.origin} for each in (previous, record))
    if after and record.file_server not in record.hosts:
        cause = f"{record.file_server} serves {', '.join(sorted(after))}, and must be a host of the cluster"
        yield Finding(
            "server-unknown", (), cause, "Keep it in the inventory, or correct storage.server in labslurm.yml."
        )
    elif (kept := before & after) and previous.file_server in record.hosts.keys() - {record.file_server}:
        yield Finding(
            "server-changed",
            (record.file_server,),
            f"the files in {', '.join(sorted(kept))} are on {previous.file_server}, and labslurm copies none",
            f"Put `server: {previous.file_server}` under `storage`. To move them: take these folders out of "
            "storage.shared and install, copy the files, then put the folders back with the new server.",
        )


def check_ids(facts: Mapping[str, HostFacts], views: Mapping[str, Seen]) -> Iterator[Finding]:
    """Before a new mount, whichever command makes it."""
    accounts = {host: facts[host].accounts for host in views}
    if any(check_accounts(accounts, {host: seen.ssh_account for host, seen in views.items()}, {})):
        yield Finding("uids-differ", (), "NFS goes by uids and gids, so nothing is mounted while they differ", ALIGN)


def as_it_was(seen: Seen) -> dict[str, object]:
    """The role's variables that put back what a host had mounted when it was looked at."""
    ours = {path: it for path, it in seen.folders.items() if it.ours}
    return {
        "shared_mounts_sources": {path: it.ours for path, it in ours.items()},
        "shared_mounts_options": {path: list(it.options) for path, it in ours.items()},
        "shared_mounts_administrator": seen.ssh_account,
    }
