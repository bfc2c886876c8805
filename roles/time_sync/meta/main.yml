---
galaxy_info:
  author: labslurm
  description: Keep the clock in step
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
