"""Newton, Rosenbrock, sparse linear algebra and batching. Knows nothing of rockets."""
