"""What the commands do, each as a list of phases."""
