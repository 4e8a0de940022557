//! Random expressions against a plain reference.
