---
galaxy_info:
  author: labslurm
  description: Run munge with the cluster's key
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
