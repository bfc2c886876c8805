---
galaxy_info:
  author: labslurm
  description: Enter each user in Slurm's database on their first job
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
