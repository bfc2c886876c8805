---
galaxy_info:
  author: labslurm
  description: Close the GPUs to logins outside a job
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
