---
galaxy_info:
  author: labslurm
  description: Make a user's home folder on a node before their job starts there
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
