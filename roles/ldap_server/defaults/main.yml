---
ldap_server_enabled: true
ldap_server_restart: false
ldap_server_address: ""
ldap_server_clients: [127.0.0.1]
