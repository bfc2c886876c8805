---
login_limits_enabled: true
login_limits_amounts: {memory_percent: 50, memory_mb: 0, cpu_percent: 50, cpus: 0}
login_limits_groups: [sudo]
login_limits_users: []
login_limits_controller: false
