"""The anywidget components: state and messages, no statistics."""
