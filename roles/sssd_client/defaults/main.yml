---
sssd_client_enabled: true
sssd_client_ca: ""
sssd_client_restart: false
