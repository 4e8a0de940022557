//! Instructions for ranking digits.
