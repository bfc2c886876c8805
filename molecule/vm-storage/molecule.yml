---
ansible:
  env:
    SANDBOX_HOSTS: --host node:rtx3090,rtx3090 --vm control --vm node:BLANK1,BLANK2,USED3
scenario:
  test_sequence: [destroy, create, verify, destroy]
