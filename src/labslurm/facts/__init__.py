"""What the hosts have: raw output to typed values."""
