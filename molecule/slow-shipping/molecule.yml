---
# desk and desk13 are administrators' machines. odd, solo and plain each become a cluster of one host.
ansible:
  env:
    SANDBOX_HOSTS: >-
      --host gpu:rtx3090,rtx3090 --spare desk --spare desk13 --host-release desk13:trixie
      --spare odd:rtx3090 --spare solo:t4 --spare plain:rtx3090
scenario:
  test_sequence: [destroy, create, verify, destroy]
