---
galaxy_info:
  author: labslurm
  description: Open Slurm's ports to the other hosts of the cluster
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
