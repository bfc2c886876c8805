---
argument_specs:
  main:
    short_description: Make home folders on an NFS server for hosts whose root it does not trust
    description: The role sssd_client has those hosts ask at a user's first login.
    options:
      shared_homes_folders:
        description: The exported folders in which homes may lie. Without any, the service is removed.
        type: list
        elements: str
        required: true
      shared_homes_former:
        description: Folders that were among those, whose folder for requests is removed.
        type: list
        elements: str
      shared_homes_restart:
        description: Restart the watch even if its files are right.
        type: bool
