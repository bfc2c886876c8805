---
argument_specs:
  main:
    short_description: Tie SSH logins to jobs with pam_slurm_adopt
    options:
      ssh_needs_job_enabled:
        description: With false, /etc/pam.d/sshd is put back as it was.
        type: bool
      ssh_needs_job_account_lines:
        description: PAM lines to go before sshd's own account lines.
      ssh_needs_job_logind_condition:
        description: PAM lines to go before pam_systemd, which skip it for everyone but administrators.
