//! One command over many files.
