"""Teams that own nodes and lend them."""
