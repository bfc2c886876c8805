---
- name: Place or remove the task prolog
  labslurm_files:
    files: "{{ [prolog] if job_scripts_enabled else [] }}"
    absent: "{{ [] if job_scripts_enabled else [prolog.path] }}"
  vars:
    prolog:
      path: /etc/slurm/task-prolog
      mode: "0755"
      content: |
        #!/bin/sh
        # Written by labslurm: runs as the user before each task. Slurm obeys the `export` lines that it prints.
        for script in /etc/slurm/task-prolog.d/*; do
            [ ! -x "$script" ] || "$script" || exit
        done
