"""The files that Ansible reads for us: decoded, decrypted, and never copied to disk."""

from pathlib import Path

from ansible import constants
from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultSecret, VaultSecretsContext, get_file_vault_secret

from labslurm.config import yaml_tree
from labslurm.config.text_file import decode, for_parsing, read_text
from labslurm.errors import InputError
from labslurm.inventory.model import Access
from labslurm.inventory.syntax import is_encrypted

VAULT_REMEDY = "Give the right vault password with --ask-vault-pass or --vault-password-file."


class Files(DataLoader):  # type: ignore[misc]
    def __init__(self, inventory: Path) -> None:
        super().__init__()
        self.set_basedir(str(inventory.absolute() if inventory.is_dir() else inventory.absolute().parent))
        self.secrets: list[tuple[str, VaultSecret]] = []
        # Text to hand to Ansible in place of what is on disk.
        self.stand_ins: dict[str, str] = {}
        self.last_read = inventory
        # Whether a file of variables that no password opens counts as empty.
        self.skips_locked = False

    def unlock(self, access: Access) -> None:
        identities = [
            identity.rpartition("@") for identity in constants.config.get_config_value("DEFAULT_VAULT_IDENTITY_LIST")
        ]
        sources = [("", str(path)) for path in access.vault_password_files]
        sources += [(label, source) for label, _, source in identities if not source.startswith("prompt")]
        if default_file := constants.config.get_config_value("DEFAULT_VAULT_PASSWORD_FILE"):
            sources.append(("", default_file))
        if access.vault_password:
            self.secrets.append(
                ("default", VaultSecret(access.vault_password.strip().encode(errors="surrogateescape")))
            )
        failures = []
        for label, source in sources:
            try:
                self.secrets.append((label or "default", self.read_password(source, label)))
            except InputError as failure:
                failures.append(failure)
        # As in Ansible, a source that is absent on this machine is no fault while another gives a password.
        if failures and not self.secrets:
            raise failures[0]
        self.set_vault_secrets(self.secrets)
        # Inline values are decrypted through a context that can be set only once in a process.
        if VaultSecretsContext.current(optional=True) is None:
            VaultSecretsContext.initialize(VaultSecretsContext([]))
        VaultSecretsContext.current().secrets = self.secrets

    def read_password(self, source: str, label: str = "") -> VaultSecret:
        """From a file, or from what it prints if it is a script."""
        try:
            secret = get_file_vault_secret(filename=source, vault_id=label or "default", loader=self)
            secret.load()
        except AnsibleError:
            raise InputError(
                f"{source}: gives no password: it is missing, unreadable or empty, or is a script that failed",
                "Check the path; a file that holds the password itself must not be executable.",
            ) from None
        return secret

    def decrypted(self, text: str, path: Path) -> str:
        if not is_encrypted(text):
            return text
        try:
            return decode(self._vault.decrypt(text.encode(errors="replace")), path)
        except AnsibleError:
            why = "the vault password does not open it" if self.secrets else "no vault password was given"
            raise InputError(f"{path}: is encrypted, and {why}", VAULT_REMEDY) from None

    def _get_file_contents(self, file_name: str) -> tuple[bytes, bool]:
        if file_name in self.stand_ins:
            return self.stand_ins[file_name].encode(), True
        path = Path(self.path_dwim(file_name))
        if not {"group_vars", "host_vars"} & set(path.parts):
            contents: tuple[bytes, bool] = super()._get_file_contents(file_name)
            return contents
        self.last_read = path
        stored = read_text(path)
        try:
            text = self.decrypted(stored, path)
        except InputError:
            if not self.skips_locked:
                raise
            text = ""
        yaml_tree.compose(text, path, repeats_allowed=True)
        return for_parsing(text).encode(), not is_encrypted(stored)
