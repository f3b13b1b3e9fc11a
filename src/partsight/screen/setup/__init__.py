"""The pieces of the Setup page, some of which serve every page that edits a draft."""
