---
argument_specs:
  main:
    short_description: Mount shared folders over NFS, now and at every boot
    options:
      shared_mounts_sources:
        description: Each folder's SERVER:/PATH, by its mount point. One that this role mounted and that is not here is unmounted.
        type: dict
        required: true
      shared_mounts_options:
        description: For a mount point, a list of NFS options such as ro or vers=3. A folder whose options change is mounted anew.
        type: dict
      shared_mounts_administrator:
        description: An account whose SSH keys on this host keep working when its home is hidden, like those of the group sudo.
      shared_mounts_leaving:
        description: Unmount even what is in use, on a host that its servers no longer admit. It goes with no sources.
        type: bool
