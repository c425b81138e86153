"""The method: a loop (`optimize.py`) over five parts (`parts.py`)."""
