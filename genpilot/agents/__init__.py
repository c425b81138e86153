"""The agents: each role is a template, a reply type and a way to sample."""
