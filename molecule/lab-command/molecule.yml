---
ansible:
  env:
    SANDBOX_HOSTS: --host gpu:rtx3090,rtxa6000
scenario:
  test_sequence: [destroy, create, verify, destroy]
