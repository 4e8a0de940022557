//! Stable radix sort.
