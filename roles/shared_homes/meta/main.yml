---
galaxy_info:
  author: labslurm
  description: Make home folders on an NFS server for hosts whose root it does not trust
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
