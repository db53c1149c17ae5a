"""The backward pass of the compiled losses, each of which is a function of edge lengths."""
