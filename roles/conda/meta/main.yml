---
galaxy_info:
  author: labslurm
  description: Install conda from an installer
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
