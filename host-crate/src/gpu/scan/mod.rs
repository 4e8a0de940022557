//! Prefix sums, minima and maxima.
