//! The measuring harness and its reports.
