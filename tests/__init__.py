"""Being a package makes tests/protocol import as `tests.protocol`, so that it cannot hide the real `protocol`."""
