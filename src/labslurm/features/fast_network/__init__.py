"""`fast_network:`, for the traffic between the nodes of a job. parts/storage uses it for NFS."""
