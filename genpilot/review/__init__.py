"""`genpilot review`: a local page on which to accept, decline or edit each rewrite."""
