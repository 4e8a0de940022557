//! `info` and `threshold`.
