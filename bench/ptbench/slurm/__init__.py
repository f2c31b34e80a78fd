"""`--slurm`: the same plan, as arrays of tasks on a cluster."""
