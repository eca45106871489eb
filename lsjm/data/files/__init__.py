"""Files, in the forms that people and programs save them."""
