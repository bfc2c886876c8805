---
ansible:
  env:
    SANDBOX_HOSTS: --lived-in --host gpu0:rtx3090,rtx3090 --spare gpu1:rtx3090,rtx3090
scenario:
  test_sequence: [destroy, create, verify, destroy]
