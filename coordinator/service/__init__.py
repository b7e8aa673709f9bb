"""The coordinator as a server: gRPC calls, the queue of jobs, and the sites' connections."""
