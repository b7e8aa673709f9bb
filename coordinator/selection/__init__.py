"""Capacity planning: the best set from a catalog, what-ifs around it, and gains measured at the sites."""
