---
galaxy_info:
  author: labslurm
  description: Look up and log in users with sssd
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
