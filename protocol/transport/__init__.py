"""How messages travel between the parties of a deployment: the roster, TLS connections, proxies and chunks."""
