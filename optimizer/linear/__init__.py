"""Linear models: losses, penalties, block coordinate descent, splines and inference."""
