---
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090 --host gone --host walled
scenario:
  test_sequence: [destroy, create, verify, destroy]
