---
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090,rtx3090 --host b:rtx3090,rtx3090 --spare new
scenario:
  test_sequence: [destroy, create, verify, destroy]
