---
hooks_scripts: []
