---
# It compiles Slurm 24.11 for both releases of Debian, unless those builds are cached.
ansible:
  env:
    SANDBOX_HOSTS: >-
      --release trixie --host first:rtx3090,rtx3090 --spare new:rtx3090 --spare old:rtx3090 --host-release old:bookworm
scenario:
  test_sequence: [destroy, create, verify, destroy]
