---
former_controller_ports: [6817]
former_controller_restart: false
