"""A world of flat shapes, whose pictures a program can check exactly."""
