"""The paper's figures, and which rows may stand beside them."""
