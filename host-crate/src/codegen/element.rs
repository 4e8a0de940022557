//! How each element type is held in a register, and moved to and from memory.

use super::register::Width;
use crate::Dtype;

/// An element type's register, and the inlined functions that access a group of its elements.
pub struct ElementType {
    pub width: Width,
    pub load: &'static str,
    pub load_partial: &'static str,
    pub prefetch: &'static str,
    pub store: &'static str,
    pub store_partial: &'static str,
}

macro_rules! element_types {
    ($($dtype:ident: $bytes:literal in $width:ident,)*) => {
        /// In the order of [`Dtype::ALL`], so a new type does not compile until it has a row.
        static TABLE: [ElementType; Dtype::ALL.len()] = [$(ElementType {
            width: Width::$width,
            load: concat!("load_", $bytes),
            load_partial: concat!("load_partial_", $bytes),
            prefetch: concat!("prefetch_", $bytes),
            store: concat!("store_", $bytes),
            store_partial: concat!("store_partial_", $bytes),
        }),*];

        const _: () = {
            let mut row = 0;
            $(
                assert!(Dtype::$dtype as usize == row && Dtype::$dtype.size() == $bytes);
                row += 1;
            )*
            assert!(row == Dtype::ALL.len());
        };
    };
}

element_types! {
    Bool: 1 in B32,
    U8: 1 in B32,
    I8: 1 in B32,
    U16: 2 in B32,
    I16: 2 in B32,
    U32: 4 in B32,
    I32: 4 in B32,
    U64: 8 in B64,
    I64: 8 in B64,
    F32: 4 in B32,
    F64: 8 in B64,
}

impl ElementType {
    pub fn of(dtype: Dtype) -> &'static Self {
        &TABLE[dtype as usize]
    }
}
