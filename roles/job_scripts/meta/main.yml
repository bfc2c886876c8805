---
galaxy_info:
  author: labslurm
  description: Place the task prolog that runs the scripts in /etc/slurm/task-prolog.d
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
