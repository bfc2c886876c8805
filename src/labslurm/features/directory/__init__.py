"""One identity on every host, through sssd."""
