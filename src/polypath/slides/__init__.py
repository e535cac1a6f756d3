"""File -> pixels at a physical scale -> tissue -> patch grid."""
