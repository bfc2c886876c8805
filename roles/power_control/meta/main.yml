---
galaxy_info:
  author: labslurm
  description: Let slurmctld power nodes on and off
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
