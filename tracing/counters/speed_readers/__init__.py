"""Reading how fast a server ran, and at what load. docs/does-it-pay.md says what counts."""
