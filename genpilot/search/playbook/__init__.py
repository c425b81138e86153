"""What the catalog has taught: the prior of the evidence model, and how it is learned."""
