---
argument_specs:
  main:
    short_description: Stripe blank disks, format them and mount them
    options:
      scratch_disks_path:
        description: Where to mount them. It must hold no files.
        required: true
      scratch_disks_serials:
        description: The disks. If one of them is not blank, nothing is done and the role fails.
        type: list
        elements: str
        required: true
