//! Memory that another library has too, on the host.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use breakeven::tensor::{NdArray, RawArray, Sharing};
use breakeven::{Dtype, Engine, Error, Placement, s};

use super::{array, counting, each_plus, elements, lens, plus};
use crate::support::{assert_same, engine};

on_every_placement!(
    memory_of_any_kind_is_read_written_and_released,
    writes_to_memory_that_others_read_are_there_at_once,
    others_may_write_volatile_memory_between_any_two_calls,
    a_loan_ends_with_every_write_there_and_no_reader_left,
    views_that_overlap_are_one_array,
    an_export_is_the_same_memory_until_it_is_dropped,
);

/// Another library's array, which starts as `0, 1, …`.
pub struct Theirs(Arc<[AtomicI32]>);

impl Theirs {
    pub fn new(len: usize) -> Self {
        Self(counting(len).into_iter().map(AtomicI32::new).collect())
    }

    pub fn elements(&self) -> Vec<i32> {
        self.0.iter().map(|element| element.load(Relaxed)).collect()
    }

    fn fill(&self, value: i32) {
        self.0.iter().for_each(|element| element.store(value, Relaxed));
    }

    fn view(&self, first: usize, len: usize, stride: isize) -> RawArray {
        RawArray {
            address: self.0.as_ptr().expose_provenance() + first * size_of::<i32>(),
            on_gpu: false,
            dtype: Dtype::I32,
            axes: [(len, stride)].into_iter().collect(),
            is_writable: true,
        }
    }

    fn share_views(
        &self,
        engine: &Engine,
        views: &[RawArray],
        sharing: Sharing,
    ) -> breakeven::Result<Vec<NdArray>> {
        // SAFETY: the owner keeps the elements, and each test touches them only as `sharing` allows.
        unsafe { NdArray::from_raw_views(engine, views, Box::new(self.0.clone()), sharing) }
            .map(|arrays| arrays.into_vec())
    }

    pub fn share(&self, engine: &Engine, sharing: Sharing) -> NdArray {
        let whole = self.view(0, self.0.len(), 1);
        // SAFETY: as above.
        unsafe { NdArray::from_raw(engine, &whole, Box::new(self.0.clone()), sharing) }.unwrap()
    }
}

fn memory_of_any_kind_is_read_written_and_released(engine: &Engine) {
    for &len in lens(engine) {
        for sharing in [Sharing::Owned, Sharing::Lent, Sharing::Borrowed, Sharing::Volatile] {
            let theirs = Theirs::new(len);
            let x = theirs.share(engine, sharing);
            let earlier = plus(engine, &x, 1);
            x.assign(engine, (&plus(engine, &x, 7)).into()).unwrap();
            x.set(engine, &[0], (-1).into()).unwrap();

            let mut expected = each_plus(&counting(len), 7);
            expected[0] = -1;
            assert_same(&elements(engine, &x), &expected);
            assert_same(&elements(engine, &earlier), &each_plus(&counting(len), 1));
            drop((x, earlier));
            assert_eq!(Arc::strong_count(&theirs.0), 1, "{sharing:?} memory is still held");
        }
    }
}

fn writes_to_memory_that_others_read_are_there_at_once(engine: &Engine) {
    for &len in lens(engine) {
        for sharing in [Sharing::Borrowed, Sharing::Volatile] {
            let theirs = Theirs::new(len);
            let x = theirs.share(engine, sharing);
            x.assign(engine, (&plus(engine, &x, 7)).into()).unwrap();
            assert_same(&theirs.elements(), &each_plus(&counting(len), 7));
        }
    }
}

fn others_may_write_volatile_memory_between_any_two_calls(engine: &Engine) {
    for &len in lens(engine) {
        let (theirs, old) = (Theirs::new(len), counting(len));
        let x = theirs.share(engine, Sharing::Volatile);
        let (sum, copy) = (plus(engine, &x, 1), x.contiguous(engine).unwrap());
        // A result far larger than what it reads stays lazy.
        let wide = NdArray::compute(engine, &[&x], |x| x[0].broadcast_to([8, len]) + 1).unwrap();
        let (tensor, assigned) = (x.to_tensor(engine).unwrap(), array(&vec![0; len]));
        assigned.assign(engine, (&x).into()).unwrap();

        theirs.fill(-1);
        assert_same(&elements(engine, &sum), &each_plus(&old, 1));
        assert_same(&elements(engine, &wide), &each_plus(&old, 1).repeat(8));
        assert_same(&elements(engine, &copy), &old);
        assert_same(&elements(engine, &assigned), &old);
        assert_same(&engine.to_vec(&tensor).unwrap(), &old);
        assert_same(&elements(engine, &x), &vec![-1; len]);
    }
}

fn a_loan_ends_with_every_write_there_and_no_reader_left(engine: &Engine) {
    for &len in lens(engine) {
        let (theirs, old) = (Theirs::new(len), counting(len));
        let x = theirs.share(engine, Sharing::Lent);
        let before = plus(engine, &x, 1);
        x.assign(engine, (&plus(engine, &x, 7)).into()).unwrap();
        let after = plus(engine, &x, 1);

        x.give_back(engine).unwrap();
        assert_same(&theirs.elements(), &each_plus(&old, 7));
        let escaped = plus(engine, &x, 2);
        theirs.fill(-1);
        assert_same(&elements(engine, &before), &each_plus(&old, 1));
        assert_same(&elements(engine, &after), &each_plus(&old, 8));
        assert_same(&elements(engine, &escaped), &each_plus(&old, 9));
        assert_same(&elements(engine, &x), &vec![-1; len]);
    }
}

fn views_that_overlap_are_one_array(engine: &Engine) {
    for &len in lens(engine) {
        let (theirs, mut expected) = (Theirs::new(2 * len), counting(2 * len));
        let views = [theirs.view(1, len, 2), theirs.view(2 * len - 1, len, -2)];
        let shared = theirs.share_views(engine, &views, Sharing::Lent).unwrap();
        let [odd, backwards] = &shared[..] else { panic!("{shared:?}") };

        odd.assign(engine, (&plus(engine, odd, backwards)).into()).unwrap();
        assert_same(&elements(engine, backwards), &vec![2 * len as i32; len]);
        // What lies between their elements is still the other library's to write.
        theirs.0[2].store(-1, Relaxed);
        odd.give_back(engine).unwrap();

        expected.iter_mut().skip(1).step_by(2).for_each(|element| *element = 2 * len as i32);
        expected[2] = -1;
        assert_same(&theirs.elements(), &expected);
    }
}

fn an_export_is_the_same_memory_until_it_is_dropped(engine: &Engine) {
    for &len in lens(engine) {
        let x = plus(engine, &array(&counting(len)), 1);
        let (before, view) = (plus(engine, &x, 1), x.view(engine, &s![3..;2]).unwrap());
        let (raw, export) = view.export(engine).unwrap();
        assert_eq!((raw.on_gpu, raw.dtype, raw.is_writable), (false, Dtype::I32, true));
        assert_eq!(raw.axes[..], [((len - 2) / 2, 2)]);
        let first = std::ptr::with_exposed_provenance_mut::<i32>(raw.address);
        // SAFETY: the export lives at each use, and no call of the array's is under way.
        let swap = |value| unsafe { first.replace(value) };

        let since = plus(engine, &x, 1);
        assert_eq!(swap(-1), 4);
        x.assign(engine, (&plus(engine, &x, 10)).into()).unwrap();
        assert_eq!(swap(-2), 9);
        assert_eq!(x.get(engine, &[3]).unwrap().number(), (-2).into());
        for earlier in [before, since] {
            assert_same(&elements(engine, &earlier), &each_plus(&counting(len), 2));
        }

        drop((x, view));
        let _others = [(); 4].map(|()| array(&vec![0; len]).to_device(engine, false));
        assert_eq!(swap(0), -2);
        drop(export);
    }
}

#[test]
fn memory_that_cannot_be_written_or_shared_is_refused() {
    let (engine, theirs) = (engine(Placement::Cpu), Theirs::new(8));
    let (whole, share) =
        (theirs.view(0, 4, 1), |views: &[_]| theirs.share_views(&engine, views, Sharing::Lent));
    for view in [RawArray { is_writable: false, ..whole.clone() }, theirs.view(0, 4, 0)] {
        let refusal = share(&[view]).unwrap()[0].assign(&engine, 9.into());
        assert!(matches!(refusal, Err(Error::Invalid(_))), "{refusal:?}");
    }
    let misaligned = RawArray { address: whole.address + 1, ..whole.clone() };
    assert!(share(&[misaligned]).is_err());
    assert!(share(&[RawArray { dtype: Dtype::F32, ..whole.clone() }, whole]).is_err());
    assert_eq!(theirs.elements(), counting(8));
}
