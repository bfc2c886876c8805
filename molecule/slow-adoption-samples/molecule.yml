---
ansible:
  env:
    SANDBOX_HOSTS: --host a --spare head --spare b --spare desk
scenario:
  test_sequence: [destroy, create, verify, destroy]
