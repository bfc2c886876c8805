---
# Slurm's shortest times for a shutdown and a boot are a minute each, and it waits out several.
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090 --host b
scenario:
  test_sequence: [destroy, create, verify, destroy]
