"""What the losses need to run on a device: its back end, torch operators, Triton launches."""
