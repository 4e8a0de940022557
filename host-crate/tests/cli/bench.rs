//! `bench`, `sweep`, `report` and `devices`.
