---
galaxy_info:
  author: labslurm
  description: Let every host resolve every other
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
