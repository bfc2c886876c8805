---
galaxy_info:
  author: labslurm
  description: Unpack a build of Slurm, and link its commands and manuals
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
