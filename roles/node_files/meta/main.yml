---
galaxy_info:
  author: labslurm
  description: Let users copy their own files from a node that they cannot log in to
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
