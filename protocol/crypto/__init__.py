"""Keys and what is drawn from them: the handshake, certificates, masks, permutations and the ring of masked numbers."""
