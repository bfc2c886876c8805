---
jupyter_enabled: true
jupyter_name: ""
jupyter_wheels: ""
