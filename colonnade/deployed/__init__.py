"""What analysts and operators use to set up, run and query a deployed federation."""
