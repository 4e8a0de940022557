//! Words that one block publishes while others watch.
