"""The addresses of Slack, the webhook and the heartbeat, each of which is a secret."""

import json
from collections.abc import Mapping

from labslurm.config import recorded
from labslurm.config.monitoring import Endpoint, Notify, web_address
from labslurm.errors import InputError
from labslurm.inventory.model import Access
from labslurm.inventory.secret_source import read_secret


def parse_stored(content: bytes | None) -> dict[str, str]:
    try:
        return {name: web_address(url) for name, url in json.loads(content or b"")["urls"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _read(endpoint: Endpoint, access: Access) -> str:
    recorded.refuse(endpoint.url)
    return endpoint.url or read_secret(endpoint, access)


def resolve(notify: Notify, before: Notify, stored: Mapping[str, str], access: Access) -> dict[str, str]:
    """One that the controller already has need not be at hand for every later run."""
    urls = {}
    for name, endpoint in notify.endpoints.items():
        try:
            urls[name] = web_address(_read(endpoint, access))
        except ValueError as error:
            raise InputError(f"notify.{name}: what it names {error}", "Put only the address there.") from None
        except InputError as error:
            if not (name in stored and name in before.endpoints and before.endpoints[name].label == endpoint.label):
                remedy = error.remedy.replace("the password", "the address")
                raise InputError(f"notify.{name}: {error.cause}", remedy) from None
            urls[name] = stored[name]
    return urls
