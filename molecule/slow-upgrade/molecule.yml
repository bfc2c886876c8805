---
# It compiles Slurm 22.05 with and without Debian's patches, and 24.11, unless those builds are cached.
ansible:
  env:
    SANDBOX_HOSTS: --host gpu:rtx3090,rtx3090 --host noisy --host away
scenario:
  test_sequence: [destroy, create, verify, destroy]
