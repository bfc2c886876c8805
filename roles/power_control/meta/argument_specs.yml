---
argument_specs:
  main:
    short_description: Let slurmctld power nodes on and off
    options:
      power_control_enabled:
        description: false removes the programs and the passwords.
        type: bool
      power_control_settings:
        description: The text of settings.json, which onhost/power.py describes. Needed when enabled.
      power_control_passwords_base64:
        description: A JSON object of BMC passwords by node. Keep it in a vault.
