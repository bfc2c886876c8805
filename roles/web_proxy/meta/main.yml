---
dependencies: [file_module]
