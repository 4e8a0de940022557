//! Ranks the digits of a tile.
