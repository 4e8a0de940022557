//! Where the arrays of a batch lie.

use std::ops::Range;

/// Borrowed arrays, whose elements are numbered one array after another.
pub(super) struct Batch {
    addresses: Vec<*mut u8>,
    ends: Ends,
}

/// Where each array ends. It is built, compared and searched on every call, so the usual case has no list.
#[derive(PartialEq)]
enum Ends {
    /// Every array has this length.
    Even(usize),
    Listed(Vec<usize>),
}

// SAFETY: the pointers stand for borrowed slices of elements, which are `Send` and `Sync`.
unsafe impl Send for Batch {}
// SAFETY: as above.
unsafe impl Sync for Batch {}

impl Batch {
    /// Of each array's address and length.
    pub fn new(arrays: impl Iterator<Item = (*mut u8, usize)>) -> Self {
        let mut arrays = arrays.peekable();
        let (each, mut total, mut listed) =
            (arrays.peek().map_or(0, |&(_, len)| len), 0, Vec::new());
        let address = |(number, (address, len)): (usize, (*mut u8, usize))| {
            total += len;
            if len != each || !listed.is_empty() {
                listed.extend(
                    (listed.len()..number).map(|earlier| (earlier + 1) * each).chain([total]),
                );
            }
            address
        };
        let addresses = arrays.enumerate().map(address).collect();
        Self {
            addresses,
            ends: if listed.is_empty() { Ends::Even(each) } else { Ends::Listed(listed) },
        }
    }

    pub fn len(&self) -> usize {
        self.start(self.addresses.len())
    }

    pub fn is_cut_like(&self, other: &Self) -> bool {
        self.ends == other.ends
    }

    /// An array's address, and the numbers of its elements.
    #[inline]
    pub fn piece(&self, number: usize) -> (*mut u8, Range<usize>) {
        (self.addresses[number], self.start(number)..self.start(number + 1))
    }

    pub fn pieces(&self) -> impl ExactSizeIterator<Item = (*mut u8, Range<usize>)> {
        (0..self.addresses.len()).map(|number| self.piece(number))
    }

    /// The array that holds an element, which is likely to be `near` or the next.
    #[inline]
    pub fn find(&self, index: usize, near: usize) -> usize {
        let holds = |&number: &usize| {
            number < self.addresses.len() && self.piece(number).1.contains(&index)
        };
        (near..near + 2).find(holds).unwrap_or_else(|| match &self.ends {
            Ends::Even(each) => index / each,
            Ends::Listed(ends) => ends.partition_point(|&end| end <= index),
        })
    }

    #[inline]
    fn start(&self, number: usize) -> usize {
        match &self.ends {
            Ends::Even(each) => number * each,
            Ends::Listed(ends) => number.checked_sub(1).map_or(0, |before| ends[before]),
        }
    }
}
