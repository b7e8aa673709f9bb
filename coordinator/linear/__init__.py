"""The linear model family: cross products, block coordinate descent, and passes over the rows."""
