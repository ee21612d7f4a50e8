"""Linear algebra on a graph's Laplacian, shared by the spaces and the transformers."""
