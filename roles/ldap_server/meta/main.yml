---
galaxy_info:
  author: labslurm
  description: Run an OpenLDAP server for the cluster
  license: unspecified
  min_ansible_version: "2.19"
dependencies: [file_module]
