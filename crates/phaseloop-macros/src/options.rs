//! The `name = value` list between an attribute's parentheses.

use proc_macro::{Delimiter, TokenStream, TokenTree};

use crate::Attribute;
use crate::tokens::{
    Error, angle_brackets_len, contents, is_punct, is_word, stream, template, ungroup,
};

/// What an option's value must be.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Flag,
    Number,
    /// A literal that is at least 1.
    Count,
    Path,
    Text,
    /// One of these strings.
    Word(&'static [&'static str]),
}

type Spec = (&'static str, Kind);

const COMMON: &[Spec] = &[("start_paused", Kind::Flag), ("crate", Kind::Path)];
const MAIN: &[Spec] = &[("linger", Kind::Flag)];
const TEST: &[Spec] = &[
    ("simulate", Kind::Flag),
    ("stall_ms", Kind::Number),
    ("timeout_ms", Kind::Number),
    ("leaks", Kind::Word(&["deny", "allow"])),
    ("allow_task_panics", Kind::Flag),
    ("explore", Kind::Number),
    ("seed", Kind::Number),
    ("delay_ms", Kind::Number),
    ("order", Kind::Word(&["any", "node"])),
    ("search", Kind::Word(&["random", "pct", "exhaustive"])),
];
/// For the facade, where every flavor runs on one thread.
const TOKIO: &[Spec] = &[
    ("flavor", Kind::Word(&["current_thread", "multi_thread", "local"])),
    ("worker_threads", Kind::Count),
    ("name", Kind::Text),
];
const NEED_EXPLORE: &[&str] = &["seed", "delay_ms", "order", "search"];

pub(crate) struct Setting {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) key: TokenTree,
    /// An expression, a path, or a word as an identifier.
    pub(crate) value: TokenStream,
}

pub(crate) struct Options(Vec<Setting>);

impl Options {
    pub(crate) fn parse(attribute: Attribute, list: TokenStream) -> Result<Self, Error> {
        let tokens: Vec<_> = list.into_iter().collect();
        let mut options = Self(Vec::new());
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            // At least one token, so that a stray comma is reported like any other.
            let len = setting_len(rest).max(1);
            let setting = Setting::parse(attribute, &rest[..len])?;
            if options.get(setting.name).is_some() {
                return Err(Error::new(&setting.key, format!("`{}` is given twice", setting.name)));
            }
            options.0.push(setting);
            rest = rest.get(len + 1..).unwrap_or_default();
        }
        options.check_combination()?;
        Ok(options)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.name == name)
    }

    /// The settings that are methods of `Runner`, in the order given.
    pub(crate) fn for_runner(&self) -> impl Iterator<Item = &Setting> {
        let is_method = |name| name == "start_paused" || TEST.iter().any(|spec| spec.0 == name);
        self.0.iter().filter(move |setting| is_method(setting.name))
    }

    fn check_combination(&self) -> Result<(), Error> {
        let explores = self.get("explore").is_some();
        let one_thread =
            self.get("flavor").is_some_and(|flavor| flavor.value.to_string() != "multi_thread");
        for Setting { name, key, .. } in &self.0 {
            if NEED_EXPLORE.contains(name) && !explores {
                return Err(Error::new(
                    key,
                    format!("`{name}` has no effect without `explore = N`"),
                ));
            }
            if *name == "worker_threads" && one_thread {
                return Err(Error::new(key, "`worker_threads` needs `flavor = \"multi_thread\"`"));
            }
        }
        Ok(())
    }
}

/// How many tokens there are before the comma that ends a setting.
fn setting_len(tokens: &[TokenTree]) -> usize {
    let mut len = 0;
    while tokens.get(len).is_some_and(|token| !is_punct(token, ',')) {
        len += 1;
        // The commas of `f::<A, B>()` and `<Pair<A, B>>::N` belong to the value.
        if is_punct(&tokens[len - 1], ':') || is_punct(&tokens[len - 1], '=') {
            len += angle_brackets_len(&tokens[len..]);
        }
    }
    len
}

fn known_options(attribute: Attribute) -> Vec<Spec> {
    match (attribute.is_test, attribute.is_tokio) {
        (false, false) => [MAIN, COMMON].concat(),
        (false, true) => [TOKIO, COMMON].concat(),
        (true, false) => [TEST, COMMON].concat(),
        (true, true) => [TOKIO, TEST, COMMON].concat(),
    }
}

impl Setting {
    fn parse(attribute: Attribute, tokens: &[TokenTree]) -> Result<Self, Error> {
        if let [fragment] = tokens
            && let Some(inner) =
                contents(fragment, Delimiter::None).filter(|inner| !inner.is_empty())
        {
            return Self::parse(attribute, &inner);
        }
        let key = tokens[0].clone();
        let known = known_options(attribute);
        let Some(&(name, kind)) = known.iter().find(|spec| is_word(&key, spec.0)) else {
            let names: Vec<_> = known.iter().map(|spec| format!("`{}`", spec.0)).collect();
            let message =
                format!("unknown option `{key}`: {} takes {}", attribute.name(), names.join(", "));
            return Err(Error::new(&key, message));
        };
        let value = match tokens {
            [_, equals, value @ ..] if is_punct(equals, '=') && !value.is_empty() => value,
            _ => {
                let message = format!(
                    "`{name}` needs a value: write `{name} =` and then {}",
                    kind.describe()
                );
                return Err(Error::new(&key, message));
            }
        };
        match kind.read(value) {
            Some(value) => Ok(Self { name, kind, key, value }),
            None => Err(Error::new(&value[0], format!("`{name}` must be {}", kind.describe()))),
        }
    }
}

impl Kind {
    /// Checks what can be told from the tokens; the compiler checks the type of an expression.
    fn read(self, value: &[TokenTree]) -> Option<TokenStream> {
        let tokens = ungroup(value);
        let literal = match &tokens[..] {
            [token @ TokenTree::Literal(_)] => Some(token.to_string()),
            [token] if is_word(token, "true") || is_word(token, "false") => Some(token.to_string()),
            [minus, TokenTree::Literal(number)] if is_punct(minus, '-') => {
                Some(format!("-{number}"))
            }
            _ => None,
        };
        let literal = literal.as_deref();
        let from_string = |text: &str| template(tokens[0].span(), text, []);
        match self {
            Self::Flag => matches!(literal, None | Some("true" | "false")).then(|| stream(value)),
            Self::Number => literal.is_none_or(is_integer).then(|| stream(value)),
            Self::Count => {
                let digits = literal
                    .filter(|text| is_integer(text))?
                    .trim_start_matches(['0', '_', 'x', 'o', 'b']);
                digits.starts_with(|c: char| c.is_ascii_hexdigit()).then(|| stream(value))
            }
            Self::Word(words) => {
                string_contents(literal?).filter(|word| words.contains(word)).map(from_string)
            }
            Self::Text => string_contents(literal?).map(|_| stream(value)),
            Self::Path => match literal {
                Some(text) => string_contents(text).filter(|path| is_path(path)).map(from_string),
                None => {
                    let in_path =
                        |token| matches!(token, &TokenTree::Ident(_)) || is_punct(token, ':');
                    tokens.iter().all(in_path).then(|| stream(&tokens))
                }
            },
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Flag => "`true` or `false`".into(),
            Self::Number => "a whole number".into(),
            Self::Count => "a whole number from 1 up".into(),
            Self::Text => "a string".into(),
            Self::Path => "a path, such as `::my_crate::runtime`".into(),
            Self::Word(words) => format!("one of \"{}\"", words.join("\", \"")),
        }
    }
}

fn is_integer(literal: &str) -> bool {
    literal.starts_with(|c: char| c.is_ascii_digit()) && !literal.contains('.')
}

fn is_path(text: &str) -> bool {
    let text = text.trim();
    text.strip_prefix("::").unwrap_or(text).split("::").all(|segment| {
        let name = segment.trim().trim_start_matches("r#");
        name.starts_with(|c: char| !c.is_numeric())
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

/// What is between the quotes of a plain or raw string literal.
fn string_contents(literal: &str) -> Option<&str> {
    let quoted = literal.strip_prefix('r').unwrap_or(literal).trim_matches('#');
    quoted.strip_prefix('"')?.strip_suffix('"')
}
