---
quotas_enabled: true
quotas_folders: {}
quotas_services: []
quotas_restart: false
