---
ansible:
  env:
    SANDBOX_HOSTS: --host gpu:rtx3090,rtx3090
scenario:
  test_sequence: [destroy, create, verify, destroy]
