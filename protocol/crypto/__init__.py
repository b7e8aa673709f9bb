"""Cryptographic building blocks: certificates, key agreement, masks, permutations and modular arithmetic."""
