---
argument_specs:
  main:
    short_description: Run slurmdbd on a MariaDB of its own
    options:
      slurmdbd_enabled:
        description: false stops both and removes their settings. The data stays.
        type: bool
        default: true
      slurmdbd_prefix:
        description: Where Slurm is installed. Needed when enabled.
        type: str
      slurmdbd_password:
        description: The database's password, of letters and digits. Needed when enabled; keep it in a vault.
        type: str
      slurmdbd_config_dir:
        description: The folder of slurm.conf.
        type: str
        default: /etc/slurm
      slurmdbd_data_dir:
        description: The database's folder.
        type: str
        default: /var/lib/slurmdbd-mariadb
      slurmdbd_port:
        description: The port that slurm.conf names.
        type: int
        default: 6819
      slurmdbd_own_address_only:
        description: Listen only on the address that the host's name resolves to.
        type: bool
        default: false
      slurmdbd_buffer_mb:
        description: The size of InnoDB's buffer pool.
        type: int
        default: 256
      slurmdbd_restart:
        description: Restart slurmdbd even if its files are right.
        type: bool
        default: false
      slurmdbd_mariadb_root:
        description: Where the role private_mariadb has unpacked MariaDB. Empty where its packages are installed.
        type: str
        default: ""
