"""Take a run away in another form: a catalog, a training set, or a benchmark's images."""
