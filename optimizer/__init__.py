"""Mathematics with no I/O: arrays in, values out."""
