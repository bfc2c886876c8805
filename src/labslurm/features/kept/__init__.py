"""What an uninstall has kept, when a new cluster is installed over it."""
