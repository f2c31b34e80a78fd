"""`ptbench check`: what moved between two results folders. It reads only summary.csv, and never imports torch."""
