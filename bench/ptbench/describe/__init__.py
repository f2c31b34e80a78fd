"""Runs as frozen values: what is trained, and never how."""
