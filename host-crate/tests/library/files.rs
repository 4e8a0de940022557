//! File formats and volumes.
