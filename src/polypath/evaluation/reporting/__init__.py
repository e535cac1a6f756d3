"""Numbers -> what people read: the HTML report, its tables and figures, and the lines in the terminal."""
