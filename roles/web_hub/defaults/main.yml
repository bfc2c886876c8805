---
web_hub_enabled: true
web_hub_restart: false
web_hub_settings: {}
web_hub_prometheus_password: ""
