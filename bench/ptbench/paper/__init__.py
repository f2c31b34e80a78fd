"""The paper's figures, and which rows may stand beside them."""

SUITES = {"paper-small": "Table 1", "paper-large": "Table 2", "paper-ablations": "Figure 3"}
