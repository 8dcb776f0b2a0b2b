"""The formats of acquisition and plotting programs, each in a module of its own."""
