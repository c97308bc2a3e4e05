"""The torch modules behind the memories."""
