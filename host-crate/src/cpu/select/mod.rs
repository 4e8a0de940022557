//! Selection: filter, partition, runs and keyed reduction.
