"""The torch modules behind the encoders and memories."""
