"""A site's part in linear models: model columns, cross products, block updates, and stored coefficients."""
