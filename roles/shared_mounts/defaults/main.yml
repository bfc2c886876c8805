---
shared_mounts_administrator: root
shared_mounts_leaving: false
