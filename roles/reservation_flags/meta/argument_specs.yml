---
argument_specs:
  main:
    short_description: Open each reservation to its people's jobs as it begins, and close it before it ends
    options:
      reservation_flags_enabled:
        description: False closes the reservations that there are, so that they end no job, and removes the timer.
        type: bool
        default: true
