"""The `locate` task: where a taught pattern is, and how it is turned."""
