---
power_idle_enabled: true
power_idle_shuts_down: true
power_idle_restart: false
