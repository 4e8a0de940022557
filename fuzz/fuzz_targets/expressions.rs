//! Parses each input as an expression of `breakeven eval`.

#![no_main]

#[path = "../../host-crate/src/cli/formula/syntax/mod.rs"]
mod syntax;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match syntax::parse(text) {
        Ok(nodes) => {
            assert!(!syntax::is_name(text) || nodes.len() == 1);
            for (position, node) in nodes.iter().enumerate() {
                assert!(node.operands.iter().all(|&operand| operand < position));
                assert!(!text[node.span.clone()].is_empty());
            }
        }
        Err(mistake) => assert!(mistake.show(text).ends_with('^')),
    }
});
