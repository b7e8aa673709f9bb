"""The best set of features within capacities: an exact integer program, and a search for joint gains."""
