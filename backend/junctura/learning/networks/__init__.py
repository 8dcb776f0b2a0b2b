"""Small neural networks: their architectures, training, validation and explanation."""
