---
galaxy_info:
  author: labslurm
  description: Unpack MariaDB in a folder of its own, beside a MySQL that its packages would remove
  license: unspecified
  min_ansible_version: "2.19"
dependencies: []
