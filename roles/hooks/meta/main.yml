---
galaxy_info:
  author: labslurm
  description: Run the administrator's scripts, each once
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
