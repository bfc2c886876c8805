---
argument_specs:
  main:
    short_description: Unpack MariaDB in a folder of its own, beside a MySQL that its packages would remove
    options:
      private_mariadb_packages:
        description: The distribution's packages of MariaDB.
        type: list
        elements: str
        required: true
      private_mariadb_root:
        description: The folder. It is replaced when apt offers newer packages.
        required: true
