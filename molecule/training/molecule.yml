---
# A new cluster with no labslurm.yml. Each file leaves it as it found it.
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090,rtx3090 --host b:rtx3090,rtx3090
