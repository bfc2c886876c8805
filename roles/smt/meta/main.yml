---
galaxy_info:
  author: labslurm
  description: Turn hardware threads off, now and at every boot
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
