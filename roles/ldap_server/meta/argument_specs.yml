---
argument_specs:
  main:
    short_description: Run an OpenLDAP server for the cluster, beside any that the slapd package runs
    options:
      ldap_server_enabled:
        description: With false, the server is stopped. Its data stays.
        type: bool
      ldap_server_base:
        description: The suffix. Under it, cn=admin writes, cn=reader reads and cn=passwords is the password policy.
      ldap_server_address:
        description: The IPv4 address to listen on. By default, all of them.
      ldap_server_clients:
        description: The IPv4 addresses that are answered. It hangs up on all others.
        type: list
        elements: str
      ldap_server_port:
        description: The port for ldaps.
        type: int
      ldap_server_certificate:
        description: The server's certificate, as PEM.
      ldap_server_key:
        description: Its private key, as PEM. Keep it in a vault.
      ldap_server_admin_hash:
        description: The hash of cn=admin's password. Keep it in a vault.
      ldap_server_restart:
        description: Restart the server even if the files on disk are right.
        type: bool
