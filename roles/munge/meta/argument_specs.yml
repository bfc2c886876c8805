---
argument_specs:
  main:
    short_description: Run munge with the cluster's key
    options:
      munge_key_base64:
        description: The cluster's key. Keep it in a vault.
        required: true
      munge_restart:
        description: Restart munged even if the key on disk is right. It reads the key only when it starts.
        type: bool
        default: false
