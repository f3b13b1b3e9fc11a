"""The `classify` task: names a part, or says that it has never seen the like."""
