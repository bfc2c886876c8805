---
galaxy_info:
  author: labslurm
  description: Give each job a private folder that is removed when it ends
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
