"""The Gradio app: the calls that its page makes, the job queue, and what it holds for a person."""
