//! Atomic updates of shared and device memory.
