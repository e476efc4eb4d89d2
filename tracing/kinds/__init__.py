"""Telling what a file holds, so that a job which cannot use it says which job can."""
