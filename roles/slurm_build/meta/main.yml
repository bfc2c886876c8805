---
galaxy_info:
  author: labslurm
  description: Compile Slurm as an unprivileged user, and fetch the packed result
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
