//! A tile learns the total of the tiles before it.
