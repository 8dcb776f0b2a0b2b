"""What tests and benchmarks share: inputs with a known truth, scores, and real servers."""
