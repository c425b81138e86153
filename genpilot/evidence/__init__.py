"""What a few judged images say about a text. Arrays in and out, and nothing else of GenPilot's.

`docs/evidence.md` has the equations.
"""
