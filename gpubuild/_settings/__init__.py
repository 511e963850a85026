"""`[tool.gpubuild]`, read into one typed model."""
