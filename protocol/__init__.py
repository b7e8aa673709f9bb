"""What crosses a boundary: the messages, and each encoding beside its decoder."""
