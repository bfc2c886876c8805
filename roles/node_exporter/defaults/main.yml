---
node_exporter_enabled: true
