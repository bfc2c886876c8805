---
fast_network_interface: ""
fast_network_nodes: []
