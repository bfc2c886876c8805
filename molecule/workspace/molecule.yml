---
ansible:
  env:
    SANDBOX_HOSTS: --host a:rtx3090,rtx3090 --host b
