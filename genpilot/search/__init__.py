"""The method: diagnose a prompt, search for a better one, and confirm it."""
