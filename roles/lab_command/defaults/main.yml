---
lab_command_enabled: true
lab_command_site: "{}"
lab_command_greeting: ""
lab_command_absent: []
