"""A site's part in ranking: bins, relevance, pairs and leak checks."""
