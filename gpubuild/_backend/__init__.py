"""Building wheels and sdists through scikit-build-core."""
