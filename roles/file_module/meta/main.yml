---
galaxy_info:
  author: labslurm
  description: Lend the labslurm_files action to the roles that depend on this one
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
