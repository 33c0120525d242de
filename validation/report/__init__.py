"""Views of stored results: the HTML page, JUnit, Markdown and the terminal."""
