---
mail_relay_enabled: true
mail_relay_password_base64: ""
