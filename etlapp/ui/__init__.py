"""What the pages of all subjects share: tags, links, the graph layout and the diff."""
