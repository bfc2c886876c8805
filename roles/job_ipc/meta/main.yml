---
galaxy_info:
  author: labslurm
  description: Keep a job's shared memory through a logout, and remove what jobs leave behind
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
