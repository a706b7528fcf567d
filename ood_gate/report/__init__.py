"""Rendering of findings: the sentences, figures and HTML page that the command line and the demo show."""
