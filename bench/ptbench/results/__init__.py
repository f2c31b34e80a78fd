"""Metrics from stored logits, and the CSV files that hold them."""
