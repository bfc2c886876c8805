---
argument_specs:
  main:
    short_description: Make a user's home folder on a node before their job starts there
    description: It takes effect with UsePAM=1 in slurm.conf.
    options:
      job_homes_enabled:
        description: False removes the program that makes homes.
        type: bool
        default: true
      job_homes_pam:
        description: The text of /etc/pam.d/slurm. Empty removes that file.
        required: true
