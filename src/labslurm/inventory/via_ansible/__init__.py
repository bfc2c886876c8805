"""Ansible's own parsers, run in this process. Import this package's modules only inside `contained()`."""

import io
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache

from labslurm.errors import InputError


@contextmanager
def contained() -> Iterator[None]:
    """Keep Ansible's warnings, and its patches to the standard streams, away from ours."""
    with warnings.catch_warnings(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore")
        _start_ansible()
        yield


@cache
def _start_ansible() -> None:
    # Ansible reads these as it is imported, and would make folders and files wherever ansible.cfg says.
    overrides = {
        "ANSIBLE_LOCAL_TEMP": tempfile.gettempdir(),
        "ANSIBLE_LOG_PATH": os.devnull,
        "ANSIBLE_CACHE_PLUGIN": "memory",
        "ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS": "ignore",
    }
    before = {name: os.environ[name] for name in overrides if name in os.environ}
    os.environ.update(overrides)
    try:
        from ansible.plugins.loader import init_plugin_loader

        init_plugin_loader()
    except Exception as error:
        # A parser's complaint goes on to quote the line, which may hold a password.
        raise InputError(
            f"Ansible's own settings cannot be read: {str(error).splitlines()[0]}",
            "Correct ansible.cfg or the ANSIBLE_* variable; `ansible-config dump --only-changed` shows more.",
        ) from None
    finally:
        for name in overrides:
            del os.environ[name]
        os.environ.update(before)
