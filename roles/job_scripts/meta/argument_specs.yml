---
argument_specs:
  main:
    short_description: Place the task prolog that runs the scripts in /etc/slurm/task-prolog.d
    options:
      job_scripts_enabled: {type: bool, required: true, description: False removes it.}
