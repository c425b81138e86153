"""Typed settings, the presets, and the demo's model and catalog."""
