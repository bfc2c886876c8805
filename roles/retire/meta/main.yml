---
galaxy_info:
  author: labslurm
  description: Take a host out of the cluster
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
