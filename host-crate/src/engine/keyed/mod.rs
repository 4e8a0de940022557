//! Gather, scatter and sorted search.
