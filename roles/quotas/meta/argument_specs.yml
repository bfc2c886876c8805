---
argument_specs:
  main:
    short_description: Give each user a disk quota, on file systems that enforce quotas already
    options:
      quotas_enabled: {type: bool, default: true, description: False lifts the limits that this role has set.}
      quotas_folders:
        description: >-
          By folder, its limit in bytes, users with their own (0 for none), warn_percent and grace_days.
        type: dict
        default: {}
      quotas_services: {type: list, elements: int, default: [], description: Uids from 1000 on that get no limit.}
      quotas_restart: {type: bool, default: false, description: Whether to restart the service even without a change.}
