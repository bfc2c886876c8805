"""The programs that stay on a host. They use only the standard library of Python 3.9."""
