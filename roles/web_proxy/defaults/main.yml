---
web_proxy_enabled: true
web_proxy_restart: false
web_proxy_port: 443
web_proxy_api_address: 127.0.0.1
web_proxy_api_port: 299
web_proxy_api_clients: []
web_proxy_certificate: ""
web_proxy_key: ""
