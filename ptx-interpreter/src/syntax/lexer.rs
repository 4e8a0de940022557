//! Cuts PTX into tokens: words, strings and single marks.

pub struct Lexer<'t> {
    rest: &'t str,
    /// The next token, which is empty at the end, and its line.
    token: &'t str,
    line: u32,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut lexer = Self { rest: text, token: "", line: 1 };
        lexer.take();
        lexer
    }

    pub fn peek(&self) -> &'t str {
        self.token
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    pub fn take(&mut self) -> &'t str {
        self.skip_blanks();
        let len = match self.rest.chars().next() {
            None => 0,
            Some('"') => self.rest[1..].find('"').map_or(1, |end| end + 2),
            Some(first) if is_in_word(first) => {
                self.rest.find(|next| !is_in_word(next)).unwrap_or(self.rest.len())
            }
            Some(mark) => mark.len_utf8(),
        };
        let token;
        (token, self.rest) = self.rest.split_at(len);
        std::mem::replace(&mut self.token, token)
    }

    /// Takes the next token if it is `token`.
    pub fn accept(&mut self, token: &str) -> bool {
        let is_next = self.token == token;
        if is_next {
            self.take();
        }
        is_next
    }

    fn skip_blanks(&mut self) {
        loop {
            let len = match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => {
                    self.rest[2..].find("*/").map_or(self.rest.len(), |end| end + 4)
                }
                [blank, ..] if blank.is_ascii_whitespace() => 1,
                _ => return,
            };
            self.line += self.rest[..len].bytes().filter(|&byte| byte == b'\n').count() as u32;
            self.rest = &self.rest[len..];
        }
    }
}

/// A directive, an opcode with its modifiers, a name and a number are each one word.
pub fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$' | '%' | '.')
}

#[test]
fn comments_vanish_and_lines_are_counted() {
    let mut lexer = Lexer::new("@!%p1 // bra x;\n/* a\nb */ ld.b32 [%r+-4] \"a b\"");
    let next = || Some((lexer.line(), lexer.take())).filter(|(_, token)| !token.is_empty());
    let (lines, tokens): (Vec<_>, Vec<_>) = std::iter::from_fn(next).unzip();
    assert_eq!(tokens, ["@", "!", "%p1", "ld.b32", "[", "%r", "+", "-", "4", "]", "\"a b\""]);
    assert_eq!(lines, [1, 1, 1, 3, 3, 3, 3, 3, 3, 3, 3]);
}
