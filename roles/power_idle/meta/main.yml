---
galaxy_info:
  author: labslurm
  description: Have a node ask to be powered off when nobody uses it
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
