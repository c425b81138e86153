"""The real back ends. Importing this package does not import torch; its modules may."""
