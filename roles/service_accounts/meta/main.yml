---
galaxy_info:
  author: labslurm
  description: Give munge and slurm the same ids on every host
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
