//! Filters for tests whose outcome cannot be predicted. They write every item, and overwrite those that fail.

pub(super) trait Branchless<T> {
    fn push_if(&mut self, item: T, is_kept: bool);

    /// As [`Vec::retain`].
    fn sift(&mut self, is_kept: impl Fn(T) -> bool);
}

impl<T: Copy> Branchless<T> for Vec<T> {
    #[inline]
    fn push_if(&mut self, item: T, is_kept: bool) {
        let len = self.len() + usize::from(is_kept);
        self.push(item);
        self.truncate(len);
    }

    #[inline]
    fn sift(&mut self, is_kept: impl Fn(T) -> bool) {
        let (items, mut len) = (&mut self[..], 0);
        for at in 0..items.len() {
            let item = items[at];
            items[len] = item;
            len += usize::from(is_kept(item));
        }
        self.truncate(len);
    }
}
