---
ansible:
  env:
    SANDBOX_HOSTS: --host busy:rtx3090,rtx3090 --host odd:rtxa6000,rtxa6000
scenario:
  test_sequence: [destroy, create, verify, destroy]
