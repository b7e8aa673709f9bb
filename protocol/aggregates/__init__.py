"""One module for each aggregate that sites compute together: a site's encoder, beside the coordinator's decoder."""
