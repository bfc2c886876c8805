---
reservation_flags_enabled: true
