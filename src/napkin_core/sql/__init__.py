"""SQL text: types, parsing, analysis, transpiling and formatting, for each dialect."""
