"""What ships with the program: its assets, example traces and published figures."""
