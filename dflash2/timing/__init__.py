"""Measuring what a verify and the drafter's parts cost on this machine."""
