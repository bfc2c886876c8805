---
galaxy_info:
  author: labslurm
  description: Tie SSH logins to jobs
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
