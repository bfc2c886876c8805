---
ansible:
  env:
    SANDBOX_HOSTS: --host gpu:rtx3090,rtx3090 --host cpu:t4 --spare new --spare dc
scenario:
  test_sequence: [destroy, create, verify, destroy]
