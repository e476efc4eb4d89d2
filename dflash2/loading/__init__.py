"""From a folder or a hub id to loaded models: files, layouts, checks and placement."""
