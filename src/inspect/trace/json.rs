use std::fmt::{self, Write};

/// Shows a value as a JSON string.
pub(super) struct Json<T>(pub(super) T);

impl<T: fmt::Display> fmt::Display for Json<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        write!(Escaping(f), "{}", self.0)?;
        f.write_char('"')
    }
}

struct Escaping<'a, 'b>(&'a mut fmt::Formatter<'b>);

impl Write for Escaping<'_, '_> {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        // `<` too, since viewers paste traces into a page's script.
        let is_special = |byte| matches!(byte, ..b' ' | b'"' | b'\\' | b'<');
        while let Some(at) = text.bytes().position(is_special) {
            write!(self.0, "{}\\u{:04x}", &text[..at], text.as_bytes()[at])?;
            text = &text[at + 1..];
        }
        self.0.write_str(text)
    }
}
