---
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090 --host b:rtx3090 --host c:rtx3090
scenario:
  test_sequence: [destroy, create, verify, destroy]
