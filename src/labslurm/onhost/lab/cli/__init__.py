"""The commands of `lab`: each reads its options, asks the modules above, and prints."""
