---
argument_specs:
  main:
    short_description: Take a host out of the cluster
    options:
      retire_units:
        description: The services to stop and disable.
        type: list
        elements: str
        required: true
      retire_files:
        description: The files to remove, such as the munge key.
        type: list
        elements: str
        required: true
      retire_links_into:
        description: Patterns of paths. The links in /usr/local that point to one are removed.
        type: list
        elements: str
      retire_patterns:
        description: Patterns of files, and of folders to remove with all that is in them.
        type: list
        elements: str
      retire_empty_folders:
        description: Folders to remove if they are empty by then.
        type: list
        elements: str
      retire_packages:
        description: Packages to purge. If another package needs one of them, all stay.
        type: list
        elements: str
      retire_restart:
        description: Services that have lost a file, to restart if they run.
        type: list
        elements: str
