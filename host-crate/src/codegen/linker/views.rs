//! Links the reading of a view, an axis at a time, from the functions of [`kernels::view`].

use std::array::from_fn;
use std::fmt::Write;
use std::ops::Range;

use kernels::simt::memory::GROUP;

use super::{ElementType, Linker, Operand, Register, Step, Value, Width, emit};
use crate::program::{Callee, Field, Source, Spacing, View, ViewWord};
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
            (0..view.axes + if view.within_stride > 0 { 2 } else { 0 }).for_each(|axis| {
                emit!(self, ".reg .{width} %coordinate{number}_{axis}_<{GROUP}>;")
            });
        }
        if !self.program.views.is_empty() {
            emit!(self, ".reg .{width} %offset<{GROUP}>;");
            for width in [Width::B32, Width::B64] {
                emit!(self, ".reg .{width} {};", Operand::Unused(width));
            }
        }
    }

    /// Gives a row of its `step` what a view shows at the coordinates that have been found.
    pub(super) fn read_view(&mut self, number: u16, step: usize, row: usize) -> Result<()> {
        let view @ View { source, axes, like, spacing, field, .. } =
            self.program.views[usize::from(number)];
        if field.is_some_and(|field| field.leader != number) {
            return Ok(());
        }
        let ((index, width), to) = (self.index(), self.group(Value::new(step, 0), row));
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
                let array =
                    [ViewWord::Address(array), ViewWord::Room(array)].map(|word| self.word(word));
                let name = |load: &str| format!("load_{load}_{}_{index}", dtype.size());
                let load = match spacing {
                    _ if field.is_some() => {
                        let lanes = if spacing == Spacing::Same { 1 } else { GROUP };
                        return (0..lanes).try_for_each(|lane| {
                            let operands = [&array[..], &[offsets[lane]; GROUP]].concat();
                            self.inline_builtin(
                                &name("aligned"),
                                &operands,
                                &self.record(number, dtype, row, lane),
                            )
                        });
                    }
                    Spacing::Aligned => "aligned",
                    Spacing::Run => "run",
                    Spacing::Same => "same",
                    Spacing::Strided | Spacing::Anywhere => "each",
                };
                self.inline_builtin(&name(load), &[&array[..], &offsets].concat(), &to)
            }
        }
    }

    /// The registers for the fields of one lane's record.
    fn record(&self, leader: u16, dtype: Dtype, row: usize, lane: usize) -> Group {
        from_fn(|place| {
            let field = Some(Field { leader, place: place as u8 });
            let is_its = |step: &Step| matches!(*step, Step::View(view, _) if self.program.views[usize::from(view)].field == field);
            match self.program.steps.iter().position(is_its) {
                Some(step) => self.group(Value::new(step, 0), row)[lane],
                None => Operand::Unused(ElementType::of(dtype).width),
            }
        })
    }

    /// What is left of a walk's top, and of its stride, after the axes that the stride holds whole. They have
    /// the registers of two more axes.
    fn walk(&self, view: u16) -> [Group; 2] {
        [0, 1].map(|more| self.coordinates(view, self.program.views[usize::from(view)].axes + more))
    }

    /// Along the axes that the stride holds whole, every position of a walk has the coordinates of its top.
    pub(super) fn split_walk(&mut self, top: Register, stride: Register) -> Result<()> {
        for (view, &View { axes, like, within_stride, .. }) in (0..).zip(&self.program.views) {
            if like == view && within_stride > 0 {
                let [rest_of_top, rest_of_stride] = self.walk(view);
                for (whole, rest) in [(stride, rest_of_stride), (top, rest_of_top)] {
                    self.lanes(whole, rest)?;
                    self.split(view, axes - within_stride..axes, rest)?;
                }
            }
        }
        Ok(())
    }

    /// What is left of the position after the faster axes is the slowest's coordinate. Views come in the order of
    /// their numbers, and only the first of each shape needs any work.
    pub(super) fn find_coordinates(
        &mut self,
        view: u16,
        position: Register,
        steps: Option<Register>,
    ) -> Result<()> {
        let (View { axes, like, within_stride, .. }, rest) =
            (self.program.views[usize::from(view)], self.coordinates(view, 0));
        if like != view {
            return Ok(());
        }
        let Some(steps) = steps.filter(|_| within_stride > 0) else {
            self.lanes(position, rest)?;
            return self.split(view, 1..axes, rest);
        };
        let [top, [stride, ..]] = self.walk(view);
        self.lanes(steps, rest)?;
        let operands = [&[stride][..], &[rest[0]; GROUP], &top].concat();
        self.inline_builtin(&format!("advance_{}", self.index().0), &operands, &rest)?;
        self.split(view, 1..axes - within_stride, rest)
    }

    fn lanes(&mut self, first: Register, to: Group) -> Result<()> {
        self.inline_builtin(&format!("lanes_{}", self.index().0), &[Operand::Template(first)], &to)
    }

    /// Takes the coordinates along some axes off `rest`, the fastest first.
    fn split(&mut self, view: u16, axes: Range<u8>, rest: Group) -> Result<()> {
        let is_apart = self.program.views[usize::from(view)].spacing == Spacing::Anywhere;
        let name = format!("split{}_{}", if is_apart { "" } else { "_together" }, self.index().0);
        axes.rev().try_for_each(|axis| {
            let words = [ViewWord::Len, ViewWord::Factor, ViewWord::Shift]
                .map(|kind| self.word(kind(view, axis)));
            self.inline_builtin(
                &name,
                &[&words[..], &rest].concat(),
                &[rest, self.coordinates(view, axis)].concat(),
            )
        })
    }
}
