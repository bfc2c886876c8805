---
galaxy_info:
  author: labslurm
  description: Install the packages that are missing, and change no others
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
