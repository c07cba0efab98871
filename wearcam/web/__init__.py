"""Pages for a browser: the labelling page and the evaluation report."""
