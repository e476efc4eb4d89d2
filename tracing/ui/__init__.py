"""The Gradio page and the HTML export."""
