"""The defaults that the commands and the Python functions share. Quick to import, for `--help`."""

HOST = "127.0.0.1"
STUDY_PORT = 8765  # fixed, since raters keep their links for weeks
STUDY_PARTS = 104  # as many as the paper's pathologists rated
COMMON_TISSUES = ("colorectal", "skin", "cervix")
