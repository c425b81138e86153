"""Measurements of GenPilot, and the shapes world that they and the demo rest on."""
