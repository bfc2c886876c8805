---
galaxy_info:
  author: labslurm
  description: Point a job's NCCL, gloo and Open MPI at a faster network
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
