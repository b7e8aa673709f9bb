"""The only code that opens a site's table: reading, encoding, policy and answering requests."""
