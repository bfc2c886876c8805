---
argument_specs:
  main:
    short_description: Copy a Slurm that was installed by hand, take it out of use, or put it back
    options:
      old_slurm_state:
        description: What to do; released restores only the packages. No daemon that the host needs is stopped or started.
        choices: [copied, aside, released, restored]
        required: true
      old_slurm_prefix:
        description: The new build, which must be unpacked before the old Slurm is set aside.
        required: true
      old_slurm_folder:
        description: Where the copy is kept.
      old_slurm_conf:
        description: The old slurm.conf, if the host has one.
      old_slurm_config_dir:
        description: The folder that the new build reads.
      old_slurm_packages:
        description: The old Slurm's packages, which are held so that apt leaves them alone.
        type: list
        elements: str
      old_slurm_unwanted_daemons:
        description: Units that the old install has here but that this host does not run.
        type: list
        elements: str
      old_slurm_new_files:
        description: The text of the new slurm.conf, gres.conf and cgroup.conf, by name.
        type: dict
