---
ansible:
  env:
    SANDBOX_HOSTS: --host node:rtx3090 --vm control:EXT --vm node
