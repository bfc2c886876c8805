---
galaxy_info:
  author: labslurm
  description: Export folders over NFS to a cluster's hosts
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
