"""The searches behind the losses. They carry no gradients, and only they differ by device."""
