---
hooks_scripts: []
hooks_environment: {}
