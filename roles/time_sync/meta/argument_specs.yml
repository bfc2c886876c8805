---
argument_specs:
  main:
    short_description: Keep the clock in step
    options:
      time_sync_service:
        description: The time service that is installed. Any but chrony runs with its own settings.
      time_sync_servers:
        description: Addresses to take the time from, besides the distribution's own pool.
        type: list
        elements: str
      time_sync_clients:
        description: Addresses that may take the time from this host, even when it has no source itself.
        type: list
        elements: str
      time_sync_restart:
        description: Restart chrony even if its settings on disk are right.
        type: bool
