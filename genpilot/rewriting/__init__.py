"""`genpilot rewrite`: a rewrite for each prompt, with no image drawn."""
