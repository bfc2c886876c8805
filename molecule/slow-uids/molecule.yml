---
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090 --host b --spare late
scenario:
  test_sequence: [destroy, create, verify, destroy]
