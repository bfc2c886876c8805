---
ansible:
  env:
    SANDBOX_HOSTS: --host busy:rtx3090 --spare new:rtx3090
scenario:
  test_sequence: [destroy, create, verify, destroy]
