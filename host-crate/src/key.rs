//! Keys for caches whose entries must never be mistaken for each other.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

/// All the bytes that a value would hash, so that unequal values have unequal keys.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(SmallVec<[u8; 512]>);

impl Key {
    pub fn of(value: impl Hash) -> Self {
        let mut key = Self::default();
        value.hash(&mut key);
        key
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}
