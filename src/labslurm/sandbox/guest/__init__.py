"""Files that are copied onto the hosts and run there."""
