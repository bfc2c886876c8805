---
argument_specs:
  main:
    short_description: Run slurmdbd on a MariaDB of its own
    options:
      slurmdbd_enabled:
        description: false stops both and removes their settings. The data stays.
        type: bool
      slurmdbd_prefix:
        description: Where Slurm is installed. Needed when enabled.
      slurmdbd_password:
        description: The database's password, of letters and digits. Needed when enabled; keep it in a vault.
      slurmdbd_config_dir:
        description: The folder of slurm.conf.
      slurmdbd_data_dir:
        description: The database's folder.
      slurmdbd_port:
        description: The port that slurm.conf names.
        type: int
      slurmdbd_own_address_only:
        description: Listen only on the address that the host's name resolves to.
        type: bool
      slurmdbd_buffer_mb:
        description: The size of InnoDB's buffer pool.
        type: int
      slurmdbd_restart:
        description: Restart slurmdbd even if its files are right.
        type: bool
      slurmdbd_mariadb_root:
        description: Where the role private_mariadb has unpacked MariaDB. Empty where its packages are installed.
