---
shared_mounts_administrator: root
shared_mounts_leaving: false
shared_mounts_options: {}
