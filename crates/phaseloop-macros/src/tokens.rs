//! Reading and writing tokens.

use proc_macro::{Delimiter, Group, Literal, Span, TokenStream, TokenTree};

/// A compile error at one token.
pub(crate) struct Error {
    span: Span,
    message: String,
}

impl Error {
    pub(crate) fn new(token: &TokenTree, message: impl Into<String>) -> Self {
        // Point at what the user wrote, not at the `$fragment` that carried it.
        let inner = ungroup(std::slice::from_ref(token));
        let span = inner.first().unwrap_or(token).span();
        Self { span, message: message.into() }
    }

    pub(crate) fn into_tokens(self) -> TokenStream {
        let message = TokenTree::from(Literal::string(&self.message));
        template(self.span, "::core::compile_error! { $ }", [message.into()])
    }
}

/// Parses `code`, gives it `span`, and puts the next of `arguments` in place of each `$`.
pub(crate) fn template<const N: usize>(
    span: Span,
    code: &str,
    arguments: [TokenStream; N],
) -> TokenStream {
    let code = code.parse().expect("a template is valid Rust");
    fill(code, span, &mut arguments.into_iter())
}

fn fill(
    code: TokenStream,
    span: Span,
    arguments: &mut dyn Iterator<Item = TokenStream>,
) -> TokenStream {
    let mut output = TokenStream::new();
    for mut token in code {
        if is_punct(&token, '$') {
            output.extend(arguments.next());
            continue;
        }
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), fill(group.stream(), span, arguments)).into();
        }
        token.set_span(span);
        output.extend([token]);
    }
    output
}

pub(crate) fn stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}

/// Opens the invisible groups in which `macro_rules!` passes its fragments.
pub(crate) fn ungroup(tokens: &[TokenTree]) -> Vec<TokenTree> {
    let mut output = Vec::new();
    for token in tokens {
        match contents(token, Delimiter::None) {
            Some(inner) => output.extend(ungroup(&inner)),
            None => output.push(token.clone()),
        }
    }
    output
}

/// The tokens inside `token`, if it is a group with this delimiter.
pub(crate) fn contents(token: &TokenTree, delimiter: Delimiter) -> Option<Vec<TokenTree>> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => {
            Some(group.stream().into_iter().collect())
        }
        _ => None,
    }
}

pub(crate) fn is_punct(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol)
}

pub(crate) fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident.to_string() == word)
}

/// How many tokens there are before the first `,` or `>` that is outside all angle brackets.
pub(crate) fn type_len(tokens: &[TokenTree]) -> usize {
    let mut depth = 0;
    for (i, token) in tokens.iter().enumerate() {
        let closes = is_punct(token, '>') && !(i > 0 && is_punct(&tokens[i - 1], '-'));
        if depth == 0 && (closes || is_punct(token, ',')) {
            return i;
        }
        depth += i32::from(is_punct(token, '<')) - i32::from(closes);
    }
    tokens.len()
}

/// How many tokens the `<..>` at the start of `tokens` has; 0 if there is none.
pub(crate) fn angle_brackets_len(tokens: &[TokenTree]) -> usize {
    if !tokens.first().is_some_and(|token| is_punct(token, '<')) {
        return 0;
    }
    let mut end = 1 + type_len(&tokens[1..]);
    while tokens.get(end).is_some_and(|token| is_punct(token, ',')) {
        end += 1 + type_len(&tokens[end + 1..]);
    }
    tokens.len().min(end + 1)
}
