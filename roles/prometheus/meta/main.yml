---
dependencies: [onhost]
