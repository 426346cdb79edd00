"""The objective, the optimizers, the loop and what it logs."""
