---
argument_specs:
  main:
    short_description: Put Slurm's configuration in place
    options:
      slurm_config_files:
        description: The finished files. Each is replaced atomically, in this order.
        type: list
        elements: dict
        required: true
        options:
          path: {type: str, required: true, description: Where it goes.}
          content: {type: str, required: true, description: Its text.}
