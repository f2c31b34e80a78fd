"""A table or a report as terminal text, Markdown, LaTeX and HTML. Labels stay text in each."""
