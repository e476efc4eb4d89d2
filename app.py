"""Starts DFlash2 Lens. Importing this gives `demo`, the Gradio app with the demo pair."""

from tracing.cli.main import main
from tracing.ui.app import build_app

if __name__ == "__main__":
    main()
else:
    demo = build_app()
