---
galaxy_info:
  author: labslurm
  description: Stripe blank disks, format them and mount them
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
