//! Writes JSON without `std::fmt`, which would take most of a traced loop's time.

use crate::runtime::observe::Site;

/// Text to append to.
pub(super) struct Json<'a>(pub(super) &'a mut String);

impl Json<'_> {
    /// Adds what is JSON already.
    #[inline(always)]
    pub(super) fn raw(&mut self, json: &str) -> &mut Self {
        self.0.push_str(json);
        self
    }

    pub(super) fn number(&mut self, number: u64) -> &mut Self {
        self.digits::<10>(number, 1)
    }

    /// Adds a number in base `RADIX`, of at least `width` digits.
    pub(super) fn digits<const RADIX: u64>(&mut self, mut number: u64, width: usize) -> &mut Self {
        let (mut digits, mut start) = ([0; 20], 20);
        while number > 0 || digits.len() - start < width {
            start -= 1;
            digits[start] = b"0123456789abcdef"[(number % RADIX) as usize];
            number /= RADIX;
        }
        self.raw(str::from_utf8(&digits[start..]).expect("digits are ASCII"))
    }

    pub(super) fn string(&mut self, text: &str) -> &mut Self {
        self.raw("\"").escaped(text).raw("\"")
    }

    /// Adds the string `file:line:column`.
    pub(super) fn site(&mut self, site: Site) -> &mut Self {
        self.raw("\"").escaped(site.file()).raw(":").number(site.line().into());
        self.raw(":").number(site.column().into()).raw("\"")
    }

    /// Adds the string `folder/file:line`, which fits on a slice.
    pub(super) fn brief_site(&mut self, site: Site) -> &mut Self {
        let file = site.file();
        let slashes = file.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'/' | b'\\'));
        let start = slashes.rev().nth(1).map_or(0, |(slash, _)| slash + 1);
        self.raw("\"").escaped(&file[start..]).raw(":").number(site.line().into()).raw("\"")
    }

    fn escaped(&mut self, mut text: &str) -> &mut Self {
        // `<` too, since some viewers paste a trace into a page's script.
        let is_special = |byte| matches!(byte, ..b' ' | b'"' | b'\\' | b'<');
        while let Some(at) = text.bytes().position(is_special) {
            self.raw(&text[..at]).raw("\\");
            // Perfetto shows the long form as it stands.
            match text.as_bytes()[at] {
                b'"' | b'\\' => self.raw(&text[at..=at]),
                byte => self.raw("u").digits::<16>(byte.into(), 4),
            };
            text = &text[at + 1..];
        }
        self.raw(text)
    }
}
