---
argument_specs:
  main:
    short_description: Bound the memory and CPU time of each user's logins, under cgroup v2
    options:
      login_limits_enabled: {type: bool, default: true, description: False lifts the limits that this role has set.}
      login_limits_amounts:
        description: What one user gets. memory_mb and cpus count instead of the shares, unless they are 0.
        type: dict
        default: {memory_percent: 50, memory_mb: 0, cpu_percent: 50, cpus: 0}
      login_limits_groups: {type: list, elements: str, default: [sudo], description: Their members have no limit.}
      login_limits_users: {type: list, elements: str, default: [], description: More users who have none.}
      login_limits_controller: {type: bool, default: false, description: Whether to protect slurmctld's memory here.}
