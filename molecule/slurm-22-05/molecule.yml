---
ansible:
  env:
    SANDBOX_HOSTS: --host busy:rtx3090,rtx3090 --spare new:rtx3090
# The tests make the install themselves, to read what it prints.
scenario:
  test_sequence: [destroy, create, verify, destroy]
