//! The function under the attribute. The compiler has already checked its syntax.

use proc_macro::{Delimiter, Group, Ident, TokenStream, TokenTree};

use crate::Attribute;
use crate::tokens::{
    Error, angle_brackets_len, contents, is_punct, is_word, stream, type_len, ungroup,
};

pub(crate) struct Function {
    /// The outer attributes: each is a `#` and a bracketed group.
    pub(crate) attributes: Vec<TokenTree>,
    /// From the visibility to the `where` clause, without `async`.
    pub(crate) signature: Vec<TokenTree>,
    pub(crate) name: TokenTree,
    /// The return type as the body can state it; `None` if the function states none.
    pub(crate) output: Option<TokenStream>,
    /// The `#![..]` attributes, which a function's block may have and an inner one may not.
    pub(crate) inner_attributes: TokenStream,
    pub(crate) body: TokenTree,
    fn_keyword: TokenTree,
    is_async: bool,
    first_generic: Option<TokenTree>,
    first_parameter: Option<TokenTree>,
}

impl Function {
    pub(crate) fn should_panic(&self) -> bool {
        let mut attributes =
            self.attributes.iter().filter_map(|it| contents(it, Delimiter::Bracket));
        attributes
            .any(|words| ungroup(&words).first().is_some_and(|it| is_word(it, "should_panic")))
    }

    /// Returns `None` for anything but a function with a body.
    pub(crate) fn parse(item: &[TokenTree]) -> Option<Self> {
        let (body, head) = item.split_last()?;
        let (inner_attributes, body) = split_inner_attributes(body)?;
        let attributes_len = 2 * head.chunks(2).take_while(|pair| is_punct(&pair[0], '#')).count();
        let (attributes, signature) = head.split_at_checked(attributes_len)?;

        let fn_at = signature.iter().position(|token| is_word(token, "fn"))?;
        let async_at = signature[..fn_at].iter().position(|token| is_word(token, "async"));
        let (name, rest) = signature[fn_at + 1..].split_first()?;
        let (generics, rest) = rest.split_at(angle_brackets_len(rest));
        let (parameters, rest) = rest.split_first()?;
        let parameters = contents(parameters, Delimiter::Parenthesis)?;
        let arrow_and_type = rest.split(|token| is_word(token, "where")).next()?;

        let mut sync_signature = signature.to_vec();
        if let Some(at) = async_at {
            sync_signature.remove(at);
        }
        Some(Self {
            attributes: attributes.to_vec(),
            signature: sync_signature,
            name: name.clone(),
            output: arrow_and_type.get(2..).map(infer_impl_trait),
            inner_attributes,
            body,
            fn_keyword: signature[fn_at].clone(),
            is_async: async_at.is_some(),
            first_generic: generics.get(1).filter(|token| !is_punct(token, '>')).cloned(),
            first_parameter: parameters.first().cloned(),
        })
    }

    /// Is this a function that `attribute` can run?
    pub(crate) fn check(&self, attribute: Attribute) -> Result<(), Error> {
        let name = attribute.name();
        if !self.is_async {
            let message = format!("{name} needs an `async fn`: add `async` before `fn`");
            return Err(Error::new(&self.fn_keyword, message));
        }
        if attribute.is_tokio && !attribute.is_test && !is_word(&self.name, "main") {
            return Ok(());
        }
        if let Some(token) = &self.first_generic {
            return Err(Error::new(token, format!("a {name} function cannot be generic")));
        }
        if let Some(token) = &self.first_parameter {
            return Err(Error::new(token, format!("a {name} function cannot take arguments")));
        }
        match self.attributes.chunks(2).find(|pair| is_test_attribute(&pair[1])) {
            Some(pair) if attribute.is_test => {
                let message =
                    format!("{name} already makes this a test: remove the second test attribute");
                Err(Error::new(&pair[0], message))
            }
            _ => Ok(()),
        }
    }
}

fn is_test_attribute(brackets: &TokenTree) -> bool {
    let path: Vec<String> = ungroup(&contents(brackets, Delimiter::Bracket).unwrap_or_default())
        .iter()
        .filter(|token| !is_punct(token, ':'))
        .take_while(|token| matches!(token, TokenTree::Ident(_)))
        .map(ToString::to_string)
        .collect();
    matches!(
        path.iter().map(String::as_str).collect::<Vec<_>>()[..],
        ["test"] | ["phaseloop" | "tokio", "test"] | ["core" | "std", "prelude", _, "test"]
    )
}

/// Splits a block into its inner attributes and a block of the rest.
fn split_inner_attributes(block: &TokenTree) -> Option<(TokenStream, TokenTree)> {
    let block = ungroup(std::slice::from_ref(block)).pop()?;
    let tokens = contents(&block, Delimiter::Brace)?;
    let is_inner = |three: &&[TokenTree]| is_punct(&three[0], '#') && is_punct(&three[1], '!');
    let len = 3 * tokens.chunks_exact(3).take_while(is_inner).count();
    if len == 0 {
        // Only the original block knows where each of its braces is.
        return Some((TokenStream::new(), block));
    }
    let mut rest = Group::new(Delimiter::Brace, stream(&tokens[len..]));
    rest.set_span(block.span());
    Some((stream(&tokens[..len]), rest.into()))
}

/// Replaces each `impl Trait` in a type with `_`.
fn infer_impl_trait(mut tokens: &[TokenTree]) -> TokenStream {
    let mut output = Vec::new();
    while let Some(token) = tokens.first() {
        let mut len = 1;
        output.push(match token {
            TokenTree::Group(group) => {
                let inner: Vec<_> = group.stream().into_iter().collect();
                let mut inferred = Group::new(group.delimiter(), infer_impl_trait(&inner));
                inferred.set_span(group.span());
                inferred.into()
            }
            _ if is_word(token, "impl") => {
                len = type_len(tokens);
                Ident::new("_", token.span()).into()
            }
            _ => token.clone(),
        });
        tokens = &tokens[len..];
    }
    stream(&output)
}
