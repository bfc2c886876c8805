---
retire_links_into: []
retire_patterns: []
retire_empty_folders: []
retire_packages: []
retire_restart: []
