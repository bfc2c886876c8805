---
galaxy_info:
  author: labslurm
  description: Place the health check that Slurm runs on a node
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [onhost]
