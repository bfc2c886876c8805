---
ansible:
  env:
    SANDBOX_HOSTS: --host split:rtx3090,a100_80gb,t4 --host other:rtx3090
scenario:
  test_sequence: [destroy, create, verify, destroy]
