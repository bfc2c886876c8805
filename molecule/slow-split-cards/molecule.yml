---
ansible:
  env:
    SANDBOX_HOSTS: --host mig:rtx3090,a100_80gb,t4 --host shared:rtx3090,t4
scenario:
  test_sequence: [destroy, create, verify, destroy]
