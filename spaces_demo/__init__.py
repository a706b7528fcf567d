"""The demo as a Hugging Face Space, and the command that stages and uploads the Spaces."""
