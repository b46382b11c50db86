"""Weights & Biases: a mirror of the run folders, and the way back."""

import os

# Before any module here imports the client, and for its own process too: nothing leaves the machine but the runs.
os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ.setdefault("WANDB_SILENT", "true")
