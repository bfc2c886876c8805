"""`fast_network:`, for the traffic between the nodes of a job. Storage uses it for NFS."""
