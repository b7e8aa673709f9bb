"""The only code that opens a site's table: reading, encoding, policy, audit and answering requests."""
