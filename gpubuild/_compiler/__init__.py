"""The jobs that run in worker processes. Only `results` may be imported elsewhere."""
