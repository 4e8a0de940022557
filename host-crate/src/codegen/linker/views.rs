//! Links the reading of a view, an axis at a time, from the functions of [`kernels::view`].

use std::array::from_fn;
use std::fmt::Write;

use kernels::simt::memory::GROUP;

use super::{Below, Linker, Operand, Register, Width, emit};
use crate::program::{Callee, Source, Spacing, View, ViewWord};
use crate::{Dtype, Result};

type Group = [Operand; GROUP];

/// A kind of word that a view has for each axis.
type AxisWord = fn(u16, u8) -> ViewWord;

impl Linker<'_> {
    /// The type of a position or an offset.
    fn index(&self) -> (Dtype, Width) {
        if self.program.has_wide_offsets {
            (Dtype::U64, Width::B64)
        } else {
            (Dtype::U32, Width::B32)
        }
    }

    fn word(&self, word: ViewWord) -> Operand {
        let width = match word {
            ViewWord::Address(_) => Width::B64,
            ViewWord::Shift(..) => Width::B32,
            _ => self.index().1,
        };
        Operand::View(word, width)
    }

    fn coordinates(&self, view: u16, axis: u8) -> Group {
        from_fn(|lane| Operand::Coordinate { view, axis, lane, width: self.index().1 })
    }

    pub(super) fn declare_view_registers(&mut self) {
        let width = self.index().1;
        for (place, word) in (self.arrays() + self.scalars..).zip(self.program.view_words()) {
            self.load_parameter(self.word(word), place);
        }
        for (number, view) in
            (0..).zip(&self.program.views).filter(|(number, view)| view.like == *number)
        {
            (0..view.axes).for_each(|axis| {
                emit!(self, ".reg .{width} %coordinate{number}_{axis}_<{GROUP}>;")
            });
        }
        if !self.program.views.is_empty() {
            emit!(self, ".reg .{width} %offset<{}>;", 2 * GROUP);
        }
    }

    /// Puts in `to` what a view shows of the group at `position`. Views come in the order of their numbers.
    pub(super) fn view(
        &mut self,
        number: u16,
        position: Register,
        below: Option<Below>,
        to: Group,
    ) -> Result<()> {
        let view @ View { source, axes, like, spacing, .. } =
            self.program.views[usize::from(number)];
        let (index, width) = self.index();
        if like == number {
            self.find_coordinates(number, position, below)?;
        }
        // Each axis turns what the slower ones have left into the next.
        let offsets = from_fn(|lane| Operand::Offset(lane, width));
        let (function, kinds, first, each): (_, &[AxisWord], _, Group) = match source {
            Source::Valid => (
                "within",
                &[ViewWord::Start, ViewWord::Count],
                Operand::Immediate(1, Width::B32),
                to,
            ),
            _ => ("advance", &[ViewWord::Stride], self.word(ViewWord::Offset(number)), offsets),
        };
        for axis in 0..axes {
            let known = view.known_stride(axis).filter(|_| source != Source::Valid);
            let known = known.map(|stride| Operand::Immediate(stride, width));
            let words =
                kinds.iter().map(|kind| known.unwrap_or_else(|| self.word(kind(number, axis))));
            let so_far = if axis == 0 { [first; GROUP] } else { each };
            let operands: Vec<_> =
                words.chain(self.coordinates(like, axis)).chain(so_far).collect();
            self.inline_builtin(&format!("{function}_{index}"), &operands, &each)?;
        }
        match source {
            Source::Valid => Ok(()),
            Source::Offsets => self.inline_builtin(
                Callee::Cast { from: index, to: Dtype::U64 }.signature().name,
                &offsets,
                &to,
            ),
            Source::Array(array, dtype) => {
                let load = match spacing {
                    Spacing::Aligned => "aligned",
                    Spacing::Run => "run",
                    Spacing::Same => "same",
                    Spacing::Strided | Spacing::Anywhere => "each",
                };
                let array =
                    [ViewWord::Address(array), ViewWord::Room(array)].map(|word| self.word(word));
                self.inline_builtin(
                    &format!("load_{load}_{}_{index}", dtype.size()),
                    &[&array[..], &offsets].concat(),
                    &to,
                )
            }
        }
    }

    /// What is left of the position after the faster axes is the slowest's coordinate.
    ///
    /// Along the axes that a stride holds whole, a position has the coordinates of its top. So those are
    /// split off the top and off the stride, which the assembler does once, before the loop.
    fn find_coordinates(
        &mut self,
        view: u16,
        position: Register,
        below: Option<Below>,
    ) -> Result<()> {
        let View { axes, within_stride, .. } = self.program.views[usize::from(view)];
        let ((index, width), rest) = (self.index(), self.coordinates(view, 0));
        let mut slower = axes;
        if let Some(Below { top, down, stride }) = below.filter(|_| within_stride > 0) {
            let [steps, spare] =
                [0, GROUP].map(|first| from_fn(|lane| Operand::Offset(first + lane, width)));
            self.lanes(top, rest)?;
            self.lanes(stride, steps)?;
            slower -= within_stride;
            for axis in (slower..axes).rev() {
                self.split(view, axis, rest, self.coordinates(view, axis))?;
                self.split(view, axis, steps, spare)?;
            }
            self.lanes(down, spare)?;
            let operands = [&[steps[0]][..], &[spare[0]; GROUP], &rest].concat();
            self.inline_builtin(&format!("advance_{index}"), &operands, &rest)?;
        } else {
            self.lanes(position, rest)?;
        }
        (1..slower)
            .rev()
            .try_for_each(|axis| self.split(view, axis, rest, self.coordinates(view, axis)))
    }

    fn lanes(&mut self, first: Register, to: Group) -> Result<()> {
        self.inline_builtin(&format!("lanes_{}", self.index().0), &[Operand::Template(first)], &to)
    }

    /// Divides `rest` by the length of an axis.
    fn split(&mut self, view: u16, axis: u8, rest: Group, remainders: Group) -> Result<()> {
        let is_apart = self.program.views[usize::from(view)].spacing == Spacing::Anywhere;
        let name = format!("split{}_{}", if is_apart { "" } else { "_together" }, self.index().0);
        let words = [ViewWord::Len, ViewWord::Factor, ViewWord::Shift]
            .map(|kind| self.word(kind(view, axis)));
        self.inline_builtin(&name, &[&words[..], &rest].concat(), &[rest, remainders].concat())
    }
}
