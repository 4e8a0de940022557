//! The GPU back end.

pub(crate) mod histogram;
pub(crate) mod keyed;
pub(crate) mod scan;
pub(crate) mod select;
pub(crate) mod sort;
pub(crate) mod surface;
