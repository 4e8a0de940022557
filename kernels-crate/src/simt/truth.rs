//! Logic on predicates. A comparison's `bool` reaches the next step as a number, and only in this form does the
//! assembler see that it need never make one.

macro_rules! connectives {
    ($($(#[$doc:meta])* $name:ident = $instruction:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(a: bool, b: bool) -> bool {
            let truth: u32;
            // SAFETY: computes on registers.
            unsafe {
                ptx!(
                    concat!(
                        "{{ .reg .pred %a, %b; setp.ne.u32 %a, {1}, 0; setp.ne.u32 %b, {2}, 0; ",
                        $instruction,
                        ".pred %a, %a, %b; selp.u32 {0}, 1, 0, %a; }}",
                    ),
                    out(reg32) truth,
                    in(reg32) u32::from(a),
                    in(reg32) u32::from(b),
                    options(pure, nomem, nostack),
                )
            };
            truth & 1 != 0
        }
    )*};
}

connectives! {
    /// `a & b`.
    both = "and";
    /// `a | b`.
    either = "or";
}
