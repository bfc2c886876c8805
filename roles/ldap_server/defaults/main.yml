---
ldap_server_enabled: true
ldap_server_restart: false
