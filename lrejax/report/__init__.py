"""Results into one offline HTML file. `page.Page` is the page, and `strips.Strips` plots signals on it."""
