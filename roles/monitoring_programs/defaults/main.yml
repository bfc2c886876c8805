---
monitoring_programs_enabled: true
