---
galaxy_info:
  author: labslurm
  description: Set up Environment Modules for sh and csh
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
