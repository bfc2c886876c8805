---
argument_specs:
  main:
    short_description: Turn hardware threads off, now and at every boot
    options:
      smt_disabled:
        description: Whether they are to be off. The node must have no jobs.
        type: bool
        required: true
      smt_switch:
        description: What to tell the running kernel, "on" or "off". Empty leaves it as it is.
        required: true
