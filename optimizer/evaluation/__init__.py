"""How good a model is, and which of several models to keep. Nothing here depends on the model family."""
