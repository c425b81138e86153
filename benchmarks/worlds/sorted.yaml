# The catalog's second half behaves the other way.
later_shift: -0.8
