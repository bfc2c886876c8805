---
galaxy_info:
  author: labslurm
  description: Place the package onhost, for the programs that share its code
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
