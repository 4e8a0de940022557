//! The labels of a label map.

use anyhow::{Result, bail, ensure};
use breakeven::{Dtype, Engine, Tensor};

/// Labels below this are counted, and others sorted.
const MOST_COUNTED: i64 = 1 << 20;

/// The labels above 0, ascending. There is at least one, and every value is a whole number.
pub fn found(engine: &Engine, map: &Tensor<'_>) -> Result<Vec<i64>> {
    engine.scope(|engine| {
        let whole = map.ravel().cast(Dtype::I64);
        // What is too great becomes the greatest.
        let is_odd = whole.ne(map.ravel()) | whole.eq(i64::MAX);
        let (has_odd, greatest) = (is_odd.any(..), whole.max(..));
        if whole.shape()? != [0] {
            engine.evaluate(&[&has_odd, &greatest])?;
        }
        if engine.item(&has_odd)? {
            let odd: f64 = engine.item(&map.take(&is_odd.argmax(..)).cast(Dtype::F64))?;
            ensure!(odd.abs() < 1e18 || !odd.is_finite(), "labels must be below 2^63, but one is {odd:e}");
            bail!("labels must be whole numbers, but one is {odd}; resample a label map with --nearest");
        }
        let labels = match if whole.shape()? == [0] { 0 } else { engine.item::<i64>(&greatest)? } {
            ..=0 => bail!("the labels are empty: no value is above 0"),
            1..MOST_COUNTED => whole.maximum(0).bincount(0).flatnonzero(),
            _ => whole.filter(whole.gt(0)).unique(),
        };
        Ok(engine.to_vec(&labels.filter(labels.gt(0)))?)
    })
}
