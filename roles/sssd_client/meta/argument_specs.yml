---
argument_specs:
  main:
    short_description: Look up and log in users with sssd
    options:
      sssd_client_enabled:
        description: With false, sssd is stopped, and its settings, password and cache are removed.
        type: bool
      sssd_client_conf:
        description: The text of sssd.conf. It holds the bind password, so keep it in a vault.
      sssd_client_ca:
        description: The CA certificates for /etc/sssd/labslurm-ca.pem.
      sssd_client_sshd_settings:
        description: The text of sshd's drop-in file.
      sssd_client_restart:
        description: Restart sssd and reload sshd even if the files on disk are right.
        type: bool
