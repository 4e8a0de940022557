//! Rewrites a kernel so that its grid can run in slices, one launch for each.

use super::error;
use crate::Result;

/// The parameter that the kernel gains: the number of the slice's first block, and the blocks of the whole grid.
pub type Slice = [u32; 2];

/// The module `ptx`, whose kernel `entry` takes a [`Slice`] last and sees the whole grid in place of the launch's.
///
/// That changes no result, because no block of ours waits for a later one.
pub fn sliced(ptx: &str, entry: &str) -> Result<String> {
    let start = ptx.find(&format!(".entry {entry}("));
    let end = start.and_then(|start| Some(start + ptx[start..].find("\n)")?));
    let (head, body) = ptx.split_at(end.ok_or_else(|| error(entry, "the PTX does not define it"))?);
    let cannot = || error(entry, "it reads its block's number where that cannot be changed");
    if head.contains("ctaid") {
        return Err(cannot());
    }
    let mut text = format!("{head},\n\t.param .align 4 .b8 grid_slice[8]");
    for line in body.lines() {
        let read =
            line.trim().strip_prefix("mov.u32").and_then(|operands| operands.split_once(','));
        match read.map(|(to, from)| (to.trim(), from.trim())) {
            Some((to, "%nctaid.x;")) => text += &format!("\tld.param.u32 {to}, [grid_slice+4];"),
            Some((to, "%ctaid.x;")) => {
                text += &format!(
                    "{line}\n\t{{\n\t.reg .b32 %first_block;\n\tld.param.u32 %first_block, [grid_slice];\n\
                     \tadd.u32 {to}, {to}, %first_block;\n\t}}"
                );
            }
            _ if line.contains("ctaid") => return Err(cannot()),
            _ => text += line,
        }
        text.push('\n');
    }
    Ok(text)
}
