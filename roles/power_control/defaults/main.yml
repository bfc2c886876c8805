---
power_control_enabled: true
power_control_passwords_base64: e30=
