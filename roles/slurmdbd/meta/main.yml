---
galaxy_info:
  author: labslurm
  description: Run slurmdbd on a MariaDB of its own
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
