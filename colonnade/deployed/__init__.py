"""A real federation, as its analysts and operators use it."""
