---
argument_specs:
  main:
    short_description: Compile Slurm as an unprivileged user, and fetch the packed result
    options:
      slurm_build_source:
        description: The source archive, on the machine that runs Ansible.
        type: path
        required: true
      slurm_build_patches:
        description: Patch files on that machine, in the order to apply them.
        type: list
        elements: path
        default: []
      slurm_build_prefix:
        description: Where the build will be installed. It runs from nowhere else.
        required: true
      slurm_build_options:
        description: Options for configure.
        type: list
        elements: str
        default: []
      slurm_build_required_files:
        description: Files under the prefix without which the build fails.
        type: list
        elements: str
        default: []
      slurm_build_jobs:
        description: How many compilers to run at once.
        type: int
        default: 1
      slurm_build_result:
        description: Where to put the packed build, on the machine that runs Ansible.
        type: path
        required: true
