---
argument_specs:
  main:
    short_description: Have the controller back itself up every night
    description: A copy needs the package age. Turning it off keeps the backups.
    options:
      nightly_backup_enabled:
        description: False takes the timer away.
        type: bool
      nightly_backup_settings:
        description: The fields of `Settings` in onhost/backup_nightly.py, but for the token.
        type: dict
      nightly_backup_token:
        description: The same as that of the host which keeps the copies.
      nightly_backup_restart:
        description: It has no effect, as the settings are read each night.
        type: bool
