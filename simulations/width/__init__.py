"""How scores depend on the width of the layers."""
