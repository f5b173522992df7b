"""The pages of requests, and what people do to them."""
