"""Starts DFlash2 Lens. Importing this gives `demo`, the Gradio app with the demo pair."""

if __name__ == "__main__":
    from tracing.cli.main import main

    main()
elif __name__ != "__mp_main__":  # the name under which a spawned process runs this file again
    from tracing.ui.app import build_app

    demo = build_app()
