---
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090 --spare new:rtx3090 --spare dc
scenario:
  test_sequence: [destroy, create, verify, destroy]
