"""The reports of `to_html` that are static HTML, and what all reports share."""
