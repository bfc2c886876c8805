---
galaxy_info:
  author: labslurm
  description: Mount shared folders over NFS, now and at every boot
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
