"""Finding requests and kinds of messages, for pages and the API alike."""
