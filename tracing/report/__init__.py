"""What several features show: blocks and charts, the viewer's view model, and whole pages."""
