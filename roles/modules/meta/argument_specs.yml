---
argument_specs:
  main:
    short_description: Set up Environment Modules for sh and csh
    options:
      modules_files:
        description: The profile scripts and modulefiles, each with a path and a content.
        type: list
        elements: dict
        required: true
      modules_absent:
        description: Those of these files that are no longer wanted.
        type: list
        elements: str
        required: true
      modules_new_trees:
        description: Folders for the lab's own modulefiles. One that exists is left as it is.
        type: list
        elements: str
        required: true
