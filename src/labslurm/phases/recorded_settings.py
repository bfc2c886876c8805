"""Putting settings from the record back in force."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from labslurm.cluster.stored import NewerContents
from labslurm.config.model import Config
from labslurm.config.recorded import UnknownSetting, recorded_config
from labslurm.config.slurm_settings import EntryError
from labslurm.errors import InputError


def checked_settings(stored: Mapping[str, Any], whose: str) -> Config:
    """Recorded settings that are to be put in force must pass what labslurm.yml must."""
    try:
        recorded_config(stored)
        return recorded_config(Config.model_validate(stored).model_dump(mode="json"))
    except UnknownSetting as error:
        raise NewerContents(str(error)) from None
    except ValidationError as error:
        fault = error.errors()[0]
        why = fault.get("ctx", {}).get("error", fault["msg"])
        problem = f"`{'.'.join(map(str, [*fault['loc'], *([why.key] if isinstance(why, EntryError) else ())]))}` {why}"
    except ValueError as error:
        problem = str(error)
    raise InputError(
        f"{whose} has a setting that this labslurm does not accept: {problem} (nothing was changed)",
        "Put the settings that you want in labslurm.yml, and use those.",
    )
