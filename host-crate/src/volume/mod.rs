//! Arrays with a place in space.
