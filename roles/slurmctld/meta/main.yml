---
galaxy_info:
  author: labslurm
  description: Run Slurm's controller under systemd
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
