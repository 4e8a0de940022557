//! A write shows through every view, and in no result that was made before it.

use breakeven::tensor::{Key, NdArray, Ufunc};
use breakeven::{Dtype, Engine, Error, Op, Tensor, s};

use super::{array, counting, each_plus, elements, lens, plus};
use crate::support::assert_same;

on_every_placement!(
    a_write_shows_through_every_view,
    earlier_results_keep_the_old_values,
    values_that_overlap_their_target_are_read_first,
    a_loop_over_elements_sees_its_own_writes,
    masks_and_indices_pick_copies_and_write_in_place,
    a_refused_write_changes_nothing,
);

fn a_write_shows_through_every_view(engine: &Engine) {
    for &len in lens(engine) {
        let (x, mut expected) = (array(&counting(len)), counting(len));
        let (backwards, thirds) =
            (x.view(engine, &s![..;-1]).unwrap(), x.view(engine, &s![1..;3]).unwrap());
        let columns = x.view(engine, &s![..12]).unwrap();
        let columns = columns.view_with(engine, |x| x.reshape([3, 4]).t()).unwrap().unwrap();

        thirds.assign(engine, (-1).into()).unwrap();
        expected.iter_mut().skip(1).step_by(3).for_each(|element| *element = -1);
        backwards.set(engine, &[0], (-2).into()).unwrap();
        columns.set(engine, &[0, 1], (-3).into()).unwrap();
        (expected[len - 1], expected[4]) = (-2, -3);

        assert_same(&elements(engine, &x), &expected);
        assert_eq!(thirds.get(engine, &[1]).unwrap().number(), (-3).into());
        expected.reverse();
        assert_same(&elements(engine, &backwards), &expected);
    }
}

fn earlier_results_keep_the_old_values(engine: &Engine) {
    for (&len, is_at_rest) in lens(engine).iter().flat_map(|len| [(len, false), (len, true)]) {
        let old = counting(len);
        // One element is written in place, all of them lazily, and a third either way.
        for written in [s![2..3], s![..len / 3], s![..]] {
            let x = plus(engine, &array(&each_plus(&old, -1)), 1);
            let x = if is_at_rest { x.to_device(engine, false).unwrap() } else { x };
            let head = x.view(engine, &s![..len / 4]).unwrap();
            let (whole, part) = (plus(engine, &x, 5), plus(engine, &head, 5));
            let (copy, tensor) = (x.contiguous(engine).unwrap(), x.to_tensor(engine).unwrap());
            let greatest = NdArray::compute(engine, &[&x], |x| x[0].max(..)).unwrap();

            x.view(engine, &written).unwrap().assign(engine, i32::MAX.into()).unwrap();
            assert_eq!(x.get(engine, &[2]).unwrap().number(), i32::MAX.into());

            assert_same(&elements(engine, &whole), &each_plus(&old, 5));
            assert_same(&elements(engine, &part), &each_plus(&old[..len / 4], 5));
            assert_same(&elements(engine, &copy), &old);
            assert_same(&engine.to_vec(&tensor).unwrap(), &old);
            assert_eq!(greatest.get(engine, &[]).unwrap().number(), old[len - 1].into());
        }
    }
}

fn values_that_overlap_their_target_are_read_first(engine: &Engine) {
    for &len in lens(engine) {
        let (x, old) = (array(&counting(len)), counting(len));
        let [later, earlier, backwards] =
            [s![1..], s![..-1], s![..;-1]].map(|entries| x.view(engine, &entries).unwrap());

        later.assign(engine, (&plus(engine, &later, &earlier)).into()).unwrap();
        let mut expected = vec![0];
        expected.extend(old.windows(2).map(|pair| pair[0] + pair[1]));
        assert_same(&elements(engine, &x), &expected);

        later.assign(engine, (&earlier).into()).unwrap();
        expected.copy_within(..len - 1, 1);
        x.assign(engine, (&backwards).into()).unwrap();
        expected.reverse();
        assert_same(&elements(engine, &x), &expected);
    }
}

fn a_loop_over_elements_sees_its_own_writes(engine: &Engine) {
    for &len in lens(engine) {
        let (x, mut expected) = (NdArray::zeros(&[len], Dtype::I32).unwrap(), vec![0; len]);
        let mut snapshots = Vec::new();
        for at in 1..len.min(40) {
            let previous = x.get(engine, &[at as i64 - 1]).unwrap().bits() as i32;
            x.set(engine, &[at as i64], (previous + at as i32).into()).unwrap();
            expected[at] = expected[at - 1] + at as i32;
            if at % 9 == 0 {
                snapshots.push((plus(engine, &x, 1), each_plus(&expected, 1)));
            }
        }
        for (found, expected) in snapshots.into_iter().chain([(x, expected)]) {
            assert_same(&elements(engine, &found), &expected);
        }
    }
}

fn masks_and_indices_pick_copies_and_write_in_place(engine: &Engine) {
    for &len in lens(engine) {
        let (x, mut expected) = (array(&counting(len)), counting(len));
        let places = array(&[3_i64, -1, 3]);
        let mask =
            NdArray::apply(engine, Ufunc::Compare(Op::Gt), &[(&x).into(), 6.into()]).unwrap();
        let [places, mask] = [&places, &mask].map(|key| [Key::Array(key)]);
        let (picked, kept) = (x.pick(engine, &places).unwrap(), x.pick(engine, &mask).unwrap());

        x.put(engine, &mask, 0.into()).unwrap();
        expected[7..].fill(0);
        x.put(engine, &places, (&array(&[10, 20, 30])).into()).unwrap();
        x.add_at(engine, &places, 1.into()).unwrap();
        (expected[3], expected[len - 1]) = (32, 21);

        assert_same(&elements(engine, &picked), &[3, len as i32 - 1, 3]);
        assert_eq!(kept.shape(engine).unwrap(), [len - 7]);
        assert_same(&elements(engine, &kept), &counting(len)[7..]);
        kept.assign(engine, (-1).into()).unwrap();
        assert_same(&elements(engine, &x), &expected);
    }
}

fn a_refused_write_changes_nothing(engine: &Engine) {
    for &len in lens(engine) {
        let (x, end) = (array(&counting(len)), len as i64);
        let repeated = |x: &Tensor<'static>| x.broadcast_to([2, len]);
        let broadcast = x.view_with(engine, repeated).unwrap().unwrap();
        let refusals = [
            broadcast.assign(engine, 1.into()),
            broadcast.view(engine, &s![0]).unwrap().set(engine, &[0], 1.into()),
            x.clone().read_only().set(engine, &[0], 1.into()),
            x.assign(engine, (&array(&[1, 2])).into()),
            x.assign(engine, i64::MAX.into()),
            x.set(engine, &[end], 1.into()),
            x.set(engine, &[0, 0], 1.into()),
            x.put(engine, &[Key::Array(&array(&[0, end]))], 1.into()),
            x.add_at(engine, &[Key::Array(&array(&[0, -end - 1]))], 1.into()),
        ];
        for (number, refusal) in refusals.iter().enumerate() {
            assert!(matches!(refusal, Err(Error::Invalid(_))), "{number}: {refusal:?}");
        }
        assert_same(&elements(engine, &x), &counting(len));
    }
}
