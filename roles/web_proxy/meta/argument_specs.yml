---
argument_specs:
  main:
    short_description: Serve the hub and the notebooks over TLS, with an nginx of its own
    description: It needs the role web_hub before it. The host's own nginx service and its settings are left alone.
    options:
      web_proxy_enabled:
        description: False removes the service and the certificate. The package stays.
        type: bool
      web_proxy_restart:
        description: Restart the service even if its files are right.
        type: bool
      web_proxy_port:
        description: The HTTPS port, on every address.
        type: int
      web_proxy_api_address:
        description: The address at which notebooks call the hub.
      web_proxy_api_port:
        description: The port at which they do.
        type: int
      web_proxy_api_clients:
        description: The addresses that may.
        type: list
        elements: str
      web_proxy_certificate:
        description: The certificate chain, as PEM. Left out, the host keeps the one that it has.
      web_proxy_key:
        description: Its private key.
        no_log: true
