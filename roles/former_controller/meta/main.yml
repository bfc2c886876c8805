---
galaxy_info:
  author: labslurm
  description: Take slurmctld off a host, and pass on what still comes to its port
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
