---
galaxy_info:
  author: labslurm
  description: Put Slurm's configuration in place
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
