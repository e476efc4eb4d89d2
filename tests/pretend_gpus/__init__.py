"""Whole commands on pretend GPUs: real CPU tensors that are tagged with a card and obey its rules.

This is not a GPU. Kernels, `torch.compile`, autocast, streams and the allocator are never seen.
"""
