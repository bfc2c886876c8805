---
argument_specs:
  main:
    short_description: Tell root's programs on this host how to send mail
    options:
      mail_relay_enabled:
        description: false removes the settings and the password.
        type: bool
      mail_relay_settings:
        description: The fields of Relay in onhost/mail.py, without the password. Needed when enabled.
        type: dict
      mail_relay_password_base64:
        description: The password for the relay. Keep it in a vault.
