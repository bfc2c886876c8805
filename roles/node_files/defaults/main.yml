---
node_files_enabled: true
node_files_address: ""
node_files_port: 6815
node_files_restart: false
