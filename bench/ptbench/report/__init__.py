"""Tables and figures. They read only the CSV files, and never import torch."""
