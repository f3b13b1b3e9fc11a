"""The `defects` task: learns good parts, and is sharpened by bad ones."""
