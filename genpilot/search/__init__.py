"""The method: a `pilot` on a sample, a loop for each prompt (`optimize.py`), and an `audit`."""
