---
ansible:
  env:
    SANDBOX_HOSTS: --host n0:rtx3090,rtx3090
scenario:
  test_sequence: [destroy, create, verify, destroy]
