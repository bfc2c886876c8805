---
argument_specs:
  main:
    short_description: Close NVIDIA's cards to logins outside a job
    description: It needs cgroup v2, alone or beside v1. It changes neither PAM nor sshd.
    options:
      gpus_need_job_enabled:
        description: With false, the service is stopped and removed, which opens the cards.
        type: bool
      gpus_need_job_cgroups:
        description: The cgroups in which logins run. Slurm's jobs must be in none of them.
        type: list
        elements: str
      gpus_need_job_groups:
        description: Groups whose members need no job.
        type: list
        elements: str
      gpus_need_job_users:
        description: Users who need no job, besides root.
        type: list
        elements: str
      gpus_need_job_open_minors:
        description: The minor numbers of the cards that stay open, as Slurm gives them to no job.
        type: list
        elements: int
      gpus_need_job_restart:
        description: Restart the service even if no file has changed.
        type: bool
