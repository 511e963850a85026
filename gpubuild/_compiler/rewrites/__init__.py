"""Rewrites of a gpu.module that targets share, one in each file."""
