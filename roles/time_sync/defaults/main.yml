---
time_sync_service: chrony
time_sync_servers: []
time_sync_clients: []
time_sync_restart: false
