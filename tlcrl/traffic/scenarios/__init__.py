"""Networks and the demand on them."""
