"""What the commands do. One that changes a cluster is a list of phases."""
