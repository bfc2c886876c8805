---
prometheus_enabled: true
