# The generator takes no seed.
seeded: false
