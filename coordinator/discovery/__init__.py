"""Feature discovery: from a ranking to the smallest adequate model, and the advice that follows from it."""
