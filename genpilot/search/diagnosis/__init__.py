"""Stage 1 (section 3.3): what an image must show, and what the original's images get wrong."""
