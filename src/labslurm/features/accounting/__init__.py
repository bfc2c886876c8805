"""slurmdbd and its database."""
