---
argument_specs:
  main:
    short_description: Keep encrypted copies of the controller's nightly backups
    description: Nothing runs until the controller connects. Turning it off keeps the copies.
    options:
      backup_copies_enabled:
        description: False takes the socket away.
        type: bool
      backup_copies_address:
        description: The address that this host listens on.
      backup_copies_port:
        description: The TCP port, which must be below 1024 so that no user can take it.
        type: int
      backup_copies_controller:
        description: The only address that is listened to.
      backup_copies_token:
        description: The same as the controller's.
      backup_copies_cluster:
        description: The start of each copy's name.
      backup_copies_keep:
        description: How many days' copies are kept.
        type: int
      backup_copies_restart:
        description: Open the socket anew even if its settings on disk are right.
        type: bool
