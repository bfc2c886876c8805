---
argument_specs:
  main:
    short_description: Let slurmctld power nodes on and off
    options:
      power_control_enabled:
        description: false removes the programs and the passwords.
        type: bool
        default: true
      power_control_settings:
        description: The text of settings.json, which onhost/power.py describes. Needed when enabled.
        type: str
      power_control_passwords_base64:
        description: A JSON object of BMC passwords by node. Keep it in a vault.
        type: str
        default: e30=
