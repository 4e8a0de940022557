//! Renders measurements.
