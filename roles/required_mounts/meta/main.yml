---
galaxy_info:
  author: labslurm
  description: Keep slurmd from starting before a node's folders are mounted
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
