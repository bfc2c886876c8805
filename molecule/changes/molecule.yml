---
ansible:
  env:
    SANDBOX_HOSTS: --host busy:rtx3090,rtx3090 --host spare --spare new:rtx3090,rtx3090
