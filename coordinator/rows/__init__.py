"""Opens a job: agrees a session key, aligns the sites' rows, and lists the features that they offer on them."""
