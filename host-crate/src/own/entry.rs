//! Reads an entry point's parameter list from PTX, whichever compiler wrote it.

/// The size in bytes of each parameter of the entry point `name`, or why they cannot be told.
pub fn parameter_sizes(ptx: &str, name: &str) -> Result<Vec<usize>, String> {
    let code = without_comments(ptx);
    let entries = code.split(".entry").skip(1).filter_map(|rest| {
        let rest = rest.strip_prefix(char::is_whitespace)?.trim_start();
        let end = rest.find(|c: char| c.is_whitespace() || "({;".contains(c))?;
        Some(rest.split_at(end))
    });
    let Some((_, rest)) = entries.clone().find(|(found, _)| *found == name) else {
        let names: Vec<_> = entries.map(|(found, _)| found).collect();
        return Err(format!("the PTX has no such entry point; it has [{}]", names.join(", ")));
    };
    let Some(rest) = rest.trim_start().strip_prefix('(') else { return Ok(Vec::new()) };
    let (list, _) = rest.split_once(')').ok_or("its parameter list does not end")?;
    let unreadable = |text| format!("its parameter `{text}` has no size that can be read");
    list.split(',')
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(|text| size_of_parameter(text).ok_or_else(|| unreadable(text)))
        .collect()
}

/// Of a declaration such as `.param .u64 .ptr .align 4 to` or `.param .align 8 .b8 from[16]`.
fn size_of_parameter(declaration: &str) -> Option<usize> {
    let mut directives = declaration.split('.').filter_map(|text| text.split_whitespace().next());
    let bits: usize =
        directives.find_map(|word| word.strip_prefix(['b', 's', 'u', 'f'])?.parse().ok())?;
    declaration.split('[').skip(1).try_fold(bits / 8, |bytes, dimension| {
        bytes.checked_mul(dimension.split_once(']')?.0.trim().parse().ok()?)
    })
}

fn without_comments(mut ptx: &str) -> String {
    let mut code = String::with_capacity(ptx.len());
    while let Some(at) = ptx.find(['/', '"']) {
        let (before, rest) = ptx.split_at(at);
        // A file's name in quotes may hold what looks like the start of a comment.
        let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")]
            .into_iter()
            .find_map(|(open, close)| Some(rest.strip_prefix(open)?.split_once(close)));
        ptx = skipped.map_or(&rest[1..], |ended| ended.map_or("", |(_, after)| after));
        code.extend([before, " "]);
    }
    code + ptx
}

#[cfg(test)]
mod tests {
    use super::parameter_sizes;

    const PTX: &str = "// .entry step(.param .u8 in_a_comment)\r\n.file 1 \"src/*.cu\"\r\n\
        .visible .entry step_twice(.param .f64 a) { ret; }\r\n\
        .visible .entry step (\r\n\
        \t.param .u64 .ptr .global .align 4 to, /* one, two */\r\n\
        \t.param .align 8 .b8 from[16], // three)\r\n\
        \t.param.f32 scale, .param .s16 table[2][3]\r\n)\r\n.maxntid 256, 1, 1\r\n{ ret; }\r\n\
        .entry idle { ret; }\r\n.entry empty() { ret; }";

    #[test]
    fn sizes_are_read_whatever_the_layout() {
        assert_eq!(parameter_sizes(PTX, "step"), Ok(vec![8, 16, 4, 12]));
        assert_eq!(parameter_sizes(PTX, "step_twice"), Ok(vec![8]));
        assert_eq!(parameter_sizes(PTX, "idle"), Ok(vec![]));
        assert_eq!(parameter_sizes(PTX, "empty"), Ok(vec![]));
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        let cause = |ptx, name| parameter_sizes(ptx, name).unwrap_err();
        assert!(cause(PTX, "ste").ends_with("[step_twice, step, idle, empty]"));
        assert!(cause(".entry a(.param .texref t)", "a").contains("`.param .texref t`"));
        assert!(cause(".entry a(.param .u8 t", "a").contains("does not end"));
    }
}
