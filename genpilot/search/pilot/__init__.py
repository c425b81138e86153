"""The pilot: an experiment on a sample of a launch's prompts, which ends in a playbook.

It takes three steps. In each, every sampled prompt runs its `trials`; between them, the `race`
drops the weaker instructions; and after the last, `freeze` writes the playbook.
"""
