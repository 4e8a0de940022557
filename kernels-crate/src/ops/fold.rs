//! Reductions, and the one order in which every device works through them.
//!
//! Element `i` belongs to tile `i / TILE` and to lane `i % LANES`. Each lane of a tile absorbs its
//! elements in turn. The lanes of all tiles, in order, are then the leaves of a perfect binary
//! tree that is merged pairwise. So any aligned run of 2^k tiles can be reduced on its own, on any
//! device, without changing a bit of the result.

/// Elements in a tile.
pub const TILE: usize = 2048;
/// Lanes in a tile.
pub const LANES: usize = 128;

/// The state of a reduction over some of the elements. All zeros stands for none of them.
pub type Partial = [u64; 3];

/// A reduction of 64-bit words; an expression first brings its elements into that form.
pub trait Fold {
    /// How many words of a [`Partial`] it uses. The others stay zero.
    const WORDS: usize;

    /// The state after one more element, which comes after those already absorbed.
    fn absorb(partial: Partial, word: u64, position: u64) -> Partial;

    /// The states of `N` neighbouring lanes after one more element for each of the first `count`,
    /// from `position` on. A fold in which the order makes no difference may give all to one lane.
    #[inline(always)]
    fn absorb_row<const N: usize>(
        mut lanes: [Partial; N],
        words: [u64; N],
        position: u64,
        count: usize,
    ) -> [Partial; N] {
        for lane in 0..N {
            if lane < count {
                lanes[lane] = Self::absorb(lanes[lane], words[lane], position + lane as u64);
            }
        }
        lanes
    }

    /// The state of two runs of elements together.
    fn merge(earlier: Partial, later: Partial) -> Partial;
}

/// The sum of `f64`s: `[sum]`.
pub struct FloatSum;

impl Fold for FloatSum {
    const WORDS: usize = 1;

    #[inline(always)]
    fn absorb([sum, ..]: Partial, word: u64, _: u64) -> Partial {
        [(f64::from_bits(sum) + f64::from_bits(word)).to_bits(), 0, 0]
    }

    #[inline(always)]
    fn merge(earlier: Partial, later: Partial) -> Partial {
        Self::absorb(earlier, later[0], 0)
    }
}

/// The wrapping sum of 64-bit integers: `[sum]`.
pub struct IntegerSum;

impl Fold for IntegerSum {
    const WORDS: usize = 1;

    #[inline(always)]
    fn absorb([sum, ..]: Partial, word: u64, _: u64) -> Partial {
        [sum.wrapping_add(word), 0, 0]
    }

    #[inline(always)]
    fn merge(earlier: Partial, later: Partial) -> Partial {
        Self::absorb(earlier, later[0], 0)
    }
}

/// The greatest word: `[word]`.
pub struct Greatest;

impl Fold for Greatest {
    const WORDS: usize = 1;

    #[inline(always)]
    fn absorb([greatest, ..]: Partial, word: u64, _: u64) -> Partial {
        [greatest.max(word), 0, 0]
    }

    #[inline(always)]
    fn merge(earlier: Partial, later: Partial) -> Partial {
        Self::absorb(earlier, later[0], 0)
    }
}

/// The greatest word and where it first stands: `[word, !position]`.
pub struct FirstGreatest;

impl Fold for FirstGreatest {
    const WORDS: usize = 2;

    #[inline(always)]
    fn absorb(partial: Partial, word: u64, position: u64) -> Partial {
        Self::merge(partial, [word, !position, 0])
    }

    /// Only the greatest word's position is worked out and compared.
    #[inline(always)]
    fn absorb_row<const N: usize>(
        mut lanes: [Partial; N],
        words: [u64; N],
        position: u64,
        count: usize,
    ) -> [Partial; N] {
        let (mut greatest, mut place) = (words[0], 0);
        for (lane, word) in words.into_iter().enumerate().skip(1) {
            if (lane < count) & exceeds(word, greatest) {
                (greatest, place) = (word, lane as u32);
            }
        }
        // A tie goes to the earlier element, if there is one: then the top of its position's
        // complement is not zero.
        let [earlier, earliness, _] = lanes[0];
        let wins = (count > 0) & (exceeds(greatest, earlier) | (earliness >> u32::BITS == 0));
        lanes[0] = if wins { [greatest, !position - u64::from(place), 0] } else { lanes[0] };
        lanes
    }

    #[inline(always)]
    fn merge([a, a_earliness, _]: Partial, [b, b_earliness, _]: Partial) -> Partial {
        let b_wins = (b > a) | (b == a) & (b_earliness > a_earliness);
        [a.max(b), if b_wins { b_earliness } else { a_earliness }, 0]
    }
}

/// `a > b`, by halves. The assembler can then drop the upper ones, which for narrow types are constant.
#[inline(always)]
fn exceeds(a: u64, b: u64) -> bool {
    let [(a_high, a_low), (b_high, b_low)] =
        [a, b].map(|word| ((word >> u32::BITS) as u32, word as u32));
    (a_high > b_high) | (a_high == b_high) & (a_low > b_low)
}

/// `[count, mean, sum of squared deviations]` of `f64`s, by Welford's and Chan's updates, which
/// lose nothing when the mean is far larger than the spread.
pub struct Moments;

impl Fold for Moments {
    const WORDS: usize = 3;

    #[inline(always)]
    fn absorb(partial: Partial, word: u64, _: u64) -> Partial {
        let ([count, mean, squares], x) = (partial.map(f64::from_bits), f64::from_bits(word));
        let new_mean = mean + (x - mean) / (count + 1.0);
        [count + 1.0, new_mean, squares + (x - mean) * (x - new_mean)].map(f64::to_bits)
    }

    #[inline(always)]
    fn merge(earlier: Partial, later: Partial) -> Partial {
        let ([a_count, a_mean, a_squares], [b_count, b_mean, b_squares]) =
            (earlier.map(f64::from_bits), later.map(f64::from_bits));
        if b_count == 0.0 {
            return earlier;
        }
        let (count, step) = (a_count + b_count, b_mean - a_mean);
        let shift = step * (b_count / count);
        [count, a_mean + shift, a_squares + b_squares + step * a_count * shift].map(f64::to_bits)
    }
}

/// A [`Fold`] as a run-time value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the type of the same name")]
pub enum FoldKind {
    FloatSum,
    IntegerSum,
    Greatest,
    FirstGreatest,
    Moments,
}

/// Evaluates `$body` with `$F` naming the [`Fold`] of a run-time [`FoldKind`].
#[doc(hidden)]
#[macro_export]
macro_rules! with_fold {
    ($kind:expr, $F:ident => $body:expr) => {
        $crate::with_fold!(@each $kind, $F, $body; FloatSum IntegerSum Greatest FirstGreatest Moments)
    };
    (@each $kind:expr, $F:ident, $body:expr; $($fold:ident)*) => {
        match $kind {
            $($crate::ops::fold::FoldKind::$fold => {
                type $F = $crate::ops::fold::$fold;
                $body
            })*
        }
    };
}
