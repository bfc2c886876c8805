---
packages_newer_than: {}
