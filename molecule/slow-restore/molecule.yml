---
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090 --spare late --spare new
scenario:
  test_sequence: [destroy, create, verify, destroy]
