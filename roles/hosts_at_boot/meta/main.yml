---
galaxy_info:
  author: labslurm
  description: Put the cluster's names back in /etc/hosts at each boot, after cloud-init has rewritten it
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
