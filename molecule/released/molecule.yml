---
ansible:
  env:
    SANDBOX_HOSTS: --host busy:rtx3090,rtx3090 --spare new:rtx3090
# The tests make the install themselves, with the released version.
scenario:
  test_sequence: [destroy, create, verify, destroy]
