"""The secrets that can hide in settings: a password in slurm.conf, and a token in a URL."""

import re

MASK = "***"
# With slurmdbd, AccountingStoragePass is the path of a munge socket.
_PASSWORD_KEY = r"JobCompPass|(?:Accounting)?StoragePass(?![\"']?\s*[=:]\s*[\"']?/)"
_PASSWORD = re.compile(rf"(?i)((?:{_PASSWORD_KEY})[\"']?[ \t]*[=:][ \t]*)(?!\.\.\.: )\S.*")
_URL = re.compile(r"(?<=://)[^\s\"'<>`]+")
_IN_URL = (
    (re.compile(r"^[^/?#]*@"), f"{MASK}@"),
    (re.compile(r"(?<=[?#]).+"), MASK),
    (re.compile(r"(?<=/t/)[^/]+(?=/)"), MASK),  # where conda channels keep theirs
)


def without_secrets(text: str) -> str:
    return _PASSWORD.sub(rf"\1{MASK}", without_tokens(text))


def without_tokens(text: str) -> str:
    """Keeps each URL's server and file."""

    def masked(found: re.Match[str]) -> str:
        url = found[0]
        for pattern, mask in _IN_URL:
            url = pattern.sub(mask, url)
        return url

    return _URL.sub(masked, text)


def is_secret(key: str, value: object) -> bool:
    """Whether a setting of Slurm's holds one."""
    return isinstance(value, str) and (bool(_PASSWORD.match(f"{key}={value}")) or without_tokens(value) != value)


def data_without_secrets(data: object) -> object:
    if isinstance(data, dict):
        return {
            key: MASK if isinstance(item, str) and _PASSWORD.match(f"{key}={item}") else data_without_secrets(item)
            for key, item in data.items()
        }
    if isinstance(data, list | tuple):
        return [data_without_secrets(item) for item in data]
    return without_secrets(data) if isinstance(data, str) else data
