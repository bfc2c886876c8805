---
argument_specs:
  main:
    short_description: Enter each user in Slurm's database on their first job
    options:
      slurm_enrol_enabled:
        description: false puts the plain commands back.
        type: bool
      slurm_enrol_prefix:
        description: Where Slurm is installed.
        required: true
      slurm_enrol_account:
        description: The Slurm account that new users join.
      slurm_enrol_required:
        description: Whether Slurm refuses a user whom its database lacks. If not, a failure to enter one is silent.
        type: bool
      slurm_enrol_teams:
        description: Whether the commands have the role teams complete a job's options.
        type: bool
      slurm_enrol_restart:
        description: Restart the socket, which also has every user checked again.
        type: bool
