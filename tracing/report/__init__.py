"""Pure functions from analyses to charts, reports and the view model. No torch."""
