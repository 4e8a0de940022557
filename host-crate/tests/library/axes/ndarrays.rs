//! Tensors from and to the arrays of `ndarray`.

use breakeven::{Engine, Placement, Tensor};
use ndarray::{Array3, ArrayView3, ShapeBuilder, s};

use crate::support::engine;

on_every_placement!(views_of_any_layout_go_in_and_out);

fn block() -> Array3<i32> {
    Array3::from_shape_fn((4, 5, 20), |(i, j, k)| (i * 1000 + j * 100 + k) as i32)
}

fn views_of_any_layout_go_in_and_out(engine: &Engine) {
    let block = block();
    let row = block.slice(s![0, 0, ..]);
    let views: [ArrayView3<i32>; _] = [
        block.view(),
        block.t(),
        block.slice(s![..;-1, .., ..;-1]),
        block.slice(s![1.., ..;2, 1..]),
        block.slice(s![.., 1..3, ..;3]),
        block.slice(s![.., 2..2, ..]),
        row.broadcast((2, 3, 20)).unwrap(),
    ];
    for view in views {
        let (x, expected) = (Tensor::from(view) + 1, (&view + 1).into_dyn());
        assert_eq!(engine.to_ndarray::<i32>(&x).unwrap(), expected);
        assert_eq!(engine.to_ndarray::<i32>(&Tensor::from(view).t()).unwrap(), view.t().into_dyn());
        let (rows, columns, depth) = view.dim();
        let mut backwards = Array3::<i32>::zeros(view.dim().f());
        engine.store_in_view(backwards.slice_mut(s![.., ..;-1, ..]), &x).unwrap();
        assert_eq!(backwards.slice(s![.., ..;-1, ..]).into_dyn(), expected);
        let mut gapped = Array3::<i32>::zeros((rows, columns, 2 * depth));
        engine.store_in_view(gapped.slice_mut(s![.., .., ..;2]), &x).unwrap();
        assert_eq!(gapped.slice(s![.., .., ..;2]).into_dyn(), expected);
        assert_eq!(engine.on_host::<i32>(&x).unwrap().view(), expected);
    }
}

#[test]
fn an_array_is_neither_copied_in_nor_out() {
    let (engine, mut owned) = (engine(Placement::Auto), block());
    owned.slice_collapse(s![1.., ..;-2, ..]);
    let (borrowed, address, expected) = (block(), owned.as_ptr(), owned.clone().into_dyn());
    let lent = engine.on_host::<i32>(&Tensor::from(owned)).unwrap();
    assert_eq!((lent.view().as_ptr(), lent.view()), (address, expected.view()));
    let lent = engine.on_host::<i32>(&Tensor::from(borrowed.t()).t()).unwrap();
    assert_eq!(lent.view().as_ptr(), borrowed.as_ptr());
}
