---
galaxy_info:
  author: labslurm
  description: Forward the cluster's logs to the controller
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
