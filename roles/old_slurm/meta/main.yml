---
galaxy_info:
  author: labslurm
  description: Copy a Slurm that was installed by hand, take it out of use, or put it back
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
