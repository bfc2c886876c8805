---
munge_restart: false
