---
packages_newer_than: {}
packages_root: ""
packages_environment: {}
