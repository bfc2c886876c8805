---
ansible:
  env:
    SANDBOX_HOSTS: --host node:rtx3090 --vm control:EXT --vm node
scenario:
  test_sequence: [destroy, create, verify, destroy]
