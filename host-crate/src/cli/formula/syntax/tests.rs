use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

/// The formula with a bracket round every operation.
fn bracketed(formula: &str) -> String {
    let mut texts: Vec<String> = Vec::new();
    for node in parse(formula).unwrap() {
        let operands: Vec<&str> = node.operands.iter().map(|&operand| &*texts[operand]).collect();
        texts.push(match (node.kind, &*operands) {
            (Kind::Integer(value), _) => value.to_string(),
            (Kind::Float(value) | Kind::Huge(value), _) => format!("{value:?}"),
            (Kind::Name(name) | Kind::Quoted(name), _) => name.into(),
            (Kind::Ellipsis, _) => "...".into(),
            (Kind::Omitted, _) => String::new(),
            (Kind::Keyword(name), _) => format!("{name}={}", operands[0]),
            (Kind::Tuple, _) => format!("<{}>", operands.join(",")),
            (Kind::List, _) => format!("[{}]", operands.join(",")),
            (Kind::Slice, _) => operands.join(":"),
            (Kind::Subscript, _) => format!("{}[{}]", operands[0], operands[1]),
            (Kind::Assignment(operator), _) => {
                operands.join(&format!("{}=", operator.unwrap_or("")))
            }
            (Kind::Statements, _) => operands.join(";"),
            (Kind::Operator(sign), [operand]) => format!("({sign}{operand})"),
            (Kind::Operator(operator), _) => format!("({})", operands.join(operator)),
            (Kind::Call(name) | Kind::Method(name), _) => format!("{name}({})", operands.join(",")),
        });
    }
    texts.pop().unwrap()
}

#[test]
fn operators_group_as_in_python() {
    for (formula, grouped) in [
        ("a - b - c", "((a-b)-c)"),
        ("a / b // c % d * e", "((((a/b)//c)%d)*e)"),
        ("a ** b ** c", "(a**(b**c))"),
        ("-a ** -b * c", "((-(a**(-b)))*c)"),
        ("a < b | c ^ d & e << f + g * ~h", "(a<(b|(c^(d&(e<<(f+(g*(~h))))))))"),
        ("a * b + c >> d & e ^ f | g != h", "(((((((a*b)+c)>>d)&e)^f)|g)!=h)"),
        ("-x.clip(0, 1,).sum() / x.size", "((-sum(clip(x,0,1)))/size(x))"),
        ("np.sin(numpy.pi *\r\n\tθ).astype('f4')", "astype(sin((pi*θ)),f4)"),
    ] {
        assert_eq!(bracketed(formula), grouped);
    }
}

#[test]
fn brackets_keywords_and_statements_are_those_of_python() {
    for (formula, grouped) in [
        ("a[1:, ::-1, None, ...].T @ b * c", "((T(a[<1::,::(-1),None,...>])@b)*c)"),
        ("a[1][:][1,]", "a[1][::][<1>]"),
        ("f((), (1), (1,), [], [[1, 2],], axis=(0, 1))", "f(<>,1,<1>,[],[[1,2]],axis=<0,1>)"),
        ("a, b = b, a; a[0] **= 2; a;", "<a,b>=<b,a>;a[0]**=2;a"),
        ("np.add.at(a, i, 1)\nnp.random.default_rng(1)", "add.at(a,i,1);random.default_rng(1)"),
        ("a\n- b", "(a-b)"),
        ("d = (a\n- b) # a comment\n-d\n[d]", "d=(a-b);(-d);[d]"),
    ] {
        assert_eq!(bracketed(formula), grouped);
    }
}

#[test]
fn numbers_are_written_as_in_python() {
    assert_eq!(
        bracketed("f(1_000, 0xFe-1, 0b11, 0o17, 1., .5, 1e3, 2.5E-1, 18446744073709551615)"),
        "f(1000,(254-1),3,15,1.0,0.5,1000.0,0.25,18446744073709551615)"
    );
}

#[test]
fn a_mistake_names_its_column() {
    for (formula, start) in [
        ("", "column 1: expected a number"),
        ("θ + * b", "column 5: expected a number"),
        ("sin(x", "column 4: this bracket is never closed"),
        ("x)", "column 2: this bracket closes nothing"),
        ("a b", "column 3: expected an operator"),
        ("1 + 2x", "column 5: this is not a number"),
        ("a − b", "column 3: unexpected character '−'"),
        ("x > 1 & x < 5", "column 11: comparisons cannot be chained"),
        ("a and b", "column 3: write `&`"),
        ("sum(axis=0, x)", "column 13: expected a keyword"),
        ("a[1:2:3:4]", "column 8: expected an operator or `]`"),
        ("a[]", "column 2: expected an index"),
    ] {
        let shown = parse(formula).unwrap_err().show(formula);
        assert!(shown.starts_with(start), "{shown}");
    }
}

#[test]
fn nesting_and_length_are_limited() {
    // The last pattern passes through every precedence on each level.
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("x[:", "]"),
        ("f(k=", ")"),
        ("-", ""),
        ("x**", ""),
        ("x<x|x^x&x<<x+x*f(", ")"),
    ] {
        let nested = |depth| format!("{}x{}", open.repeat(depth), close.repeat(depth));
        assert!(parse(&nested(MAX_DEPTH)).is_ok());
        assert!(parse(&nested(MAX_DEPTH + 1)).unwrap_err().message.contains("200 deep"));
    }
    let longest = "+x".repeat(MAX_LENGTH / 2);
    assert_eq!(parse(&longest).unwrap().len(), MAX_LENGTH);
    assert!(parse(&(longest + "é")).unwrap_err().message.contains("16384 bytes"));
}

fn bracketed_formulas() -> impl Strategy<Value = String> {
    let operators = &["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "<=", "=="];
    let leaves = select(&["x", "y1", "7", "0.5", "1e-7"]).prop_map(String::from);
    leaves.prop_recursive(6, 64, 2, move |inner| {
        prop_oneof![
            (inner.clone(), select(operators), inner.clone())
                .prop_map(|(left, operator, right)| format!("({left}{operator}{right})")),
            (select(&["-", "+", "~"]), inner.clone()).prop_map(|(sign, x)| format!("({sign}{x})")),
            prop::collection::vec(inner, 0..3).prop_map(|all| format!("f({})", all.join(","))),
        ]
    })
}

fn fragments() -> impl Strategy<Value = String> {
    let pieces = &[
        "x", "é", "1", "0x", "0b", "e", "_", ".", "np.", "(", ")", ",", "-", "+", "*", "<", "=",
        "&", "!", "'", "\"", " ", "\n", "\u{a0}", "²", "💥", "[", "]", ":", ";", "...", "#", "@",
    ];
    prop::collection::vec(select(pieces), 0..10).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_bracketed_formula_reads_back_as_written(formula in bracketed_formulas()) {
        prop_assert_eq!(bracketed(&formula), formula);
    }

    #[test]
    fn any_text_gives_a_tree_or_a_marked_mistake(text in fragments()) {
        match parse(&text) {
            Ok(nodes) => {
                let mut used: Vec<_> = nodes.iter().flat_map(|node| node.operands.clone()).collect();
                used.sort_unstable();
                prop_assert!(used.into_iter().eq(0..nodes.len() - 1));
            }
            Err(mistake) => prop_assert!(mistake.show(&text).ends_with('^')),
        }
    }
}
