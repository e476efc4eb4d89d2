"""The probe: it loads the models, and searches the settings that are often wrong."""
