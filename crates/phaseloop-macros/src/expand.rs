//! The code that the attributes produce.
//!
//! The body becomes an async block, which unlike an inner function still sees `Self` and the
//! parameters.

use proc_macro::{Span, TokenStream, TokenTree};

use crate::Attribute;
use crate::function::Function;
use crate::options::{Kind, Options, Setting};
use crate::tokens::{Error, stream, template, ungroup};

pub(crate) fn expand(attribute: Attribute, options: TokenStream, item: TokenStream) -> TokenStream {
    let tokens: Vec<_> = item.clone().into_iter().collect();
    let function = Function::parse(&tokens).or_else(|| Function::parse(&ungroup(&tokens)));
    let Some(function) = function else {
        let message = format!("{} goes on an `async fn` with a body", attribute.name());
        let first_word = tokens.iter().find(|token| matches!(token, TokenTree::Ident(_)));
        let error = Error::new(first_word.unwrap_or(&tokens[0]), message);
        return TokenStream::from_iter([error.into_tokens(), item]);
    };
    match function.check(attribute).and_then(|()| Options::parse(attribute, options)) {
        Ok(options) => wrap(attribute, &options, function),
        // Leave a function behind, so that the compiler does not also miss `main`.
        Err(error) => template(
            Span::call_site(),
            "$ #[allow(dead_code)] fn $() {}",
            [error.into_tokens(), function.name.into()],
        ),
    }
}

fn wrap(attribute: Attribute, options: &Options, function: Function) -> TokenStream {
    // Hygienic, so the body cannot see our names, and at the function's name, where errors point.
    let span = Span::mixed_site().located_at(function.name.span());
    let root = crate_path(attribute, options, span);
    let (marker, mut run) = if attribute.is_test {
        let marker = template(span, "#[::core::prelude::v1::test]", []);
        (marker, run_test(attribute, options, &root, &function, span))
    } else {
        (TokenStream::new(), run_main(attribute, options, &root, span))
    };
    let mut output = function.output.unwrap_or_else(|| template(span, "()", []));
    if output.to_string() == "!" {
        // It may not be written as a type argument.
        output = template(span, "::core::convert::Infallible", []);
        run = template(span, "match ($) {}", [run]);
    }
    // The `match` is there because bare braces would be linted as unused.
    let body = [state_output(output, span), function.body.into()];
    let mut body = template(span, "async move { $ match () { () => $ } }", body);
    if attribute.is_tokio {
        body = as_tokio_root(attribute, options, body, span);
    }
    template(
        span,
        "$ $ $ { $ let body = move || $; $ }",
        [
            stream(&function.attributes),
            marker,
            stream(&function.signature),
            function.inner_attributes,
            body,
            run,
        ],
    )
}

/// An async block cannot state its type, but a first `return` that is never taken settles it.
/// Coercions, `?` and type errors in the body then work as they do in a function.
fn state_output(output: TokenStream, span: Span) -> TokenStream {
    let code = "if let ::core::option::Option::<$>::Some(output) = ::core::option::Option::None {
        return output;
    }";
    template(span, code, [output])
}

/// Tells the facade which of tokio's runtimes the loop stands for.
fn as_tokio_root(
    attribute: Attribute,
    options: &Options,
    body: TokenStream,
    span: Span,
) -> TokenStream {
    let default = if attribute.is_test { "current_thread" } else { "multi_thread" };
    let flavor = options.get("flavor").map_or(default.into(), |flavor| flavor.value.to_string());
    let name = match options.get("name") {
        Some(name) => template(span, "::core::option::Option::Some($)", [name.value.clone()]),
        None => template(span, "::core::option::Option::None", []),
    };
    let facade = named_crate(options, "::tokio", span);
    template(span, &format!("$ ::__root({flavor:?}, $, $)"), [facade, name, body])
}

fn crate_path(attribute: Attribute, options: &Options, span: Span) -> TokenStream {
    if attribute.is_tokio {
        template(span, "$ ::__phaseloop", [named_crate(options, "::tokio", span)])
    } else {
        named_crate(options, "::phaseloop", span)
    }
}

fn named_crate(options: &Options, default: &str, span: Span) -> TokenStream {
    options.get("crate").map_or_else(|| template(span, default, []), |given| given.value.clone())
}

fn run_main(
    attribute: Attribute,
    options: &Options,
    root: &TokenStream,
    span: Span,
) -> TokenStream {
    let flag = |name, default: bool| match options.get(name) {
        Some(setting) => setting.value.clone(),
        None => template(span, &default.to_string(), []),
    };
    let code = "$ ::macro_support::Main { start_paused: $, linger: $, reports_losses: $ }
        .run(body(), $)";
    let parts = [
        root.clone(),
        flag("start_paused", false),
        flag("linger", !attribute.is_tokio),
        template(span, &(!attribute.is_tokio).to_string(), []),
        judge(root, span),
    ];
    let run = template(span, code, parts);
    match attribute.is_tokio {
        true => template(span, "$ ::__main(|| $)", [named_crate(options, "::tokio", span), run]),
        false => run,
    }
}

/// A function that says whether an output is a failure. It is written here, where the type is known.
fn judge(root: &TokenStream, span: Span) -> TokenStream {
    let code = "|output| {
        use $ ::macro_support::{Judged as _, Output};
        (&&&Output(output)).verdict()
    }";
    template(span, code, [root.clone()])
}

fn run_test(
    attribute: Attribute,
    options: &Options,
    root: &TokenStream,
    function: &Function,
    span: Span,
) -> TokenStream {
    let start = format!(
        "$ ::testing::Runner::for_attribute($ ::testing::TestAttribute {{
            is_tokio: {},
            should_panic: {},
            package: ::core::option_env!(\"CARGO_PKG_NAME\"),
            krate: ::core::option_env!(\"CARGO_CRATE_NAME\"),
            binary: ::core::option_env!(\"CARGO_BIN_NAME\"),
        }})",
        attribute.is_tokio,
        function.should_panic(),
    );
    let mut code = template(span, &start, [root.clone(), root.clone()]);
    for setting in options.for_runner() {
        let call = [setting.key.clone().into(), runner_argument(setting, root)];
        code.extend(template(setting.key.span(), ". $($)", call));
    }
    // A thread is worth its cost to a test that expects it may hang, and needs an output that is `Send`.
    let (run, arguments) = if options.get("timeout_ms").is_some() && function.output.is_none() {
        (".run_on_thread($)", template(span, "body", []))
    } else {
        let arguments = "{
            use $ ::testing::{Carry as _, OutputOf};
            (&&&OutputOf::body(&body)).carrier()
        }, $, body";
        (".run_attribute($)", template(span, arguments, [root.clone(), judge(root, span)]))
    };
    // The place that a `#[track_caller]` method reports must be a span of the user's: one of ours
    // would stand for the whole attribute.
    code.extend(template(function.name.span(), run, [arguments]));
    code
}

/// A word names a variant of the enum that is named after its option: `Leaks::Deny`.
fn runner_argument(setting: &Setting, root: &TokenStream) -> TokenStream {
    let Kind::Word(_) = setting.kind else {
        return setting.value.clone();
    };
    let capitalize = |word: &str| word[..1].to_uppercase() + &word[1..];
    let (name, variant) = (capitalize(setting.name), capitalize(&setting.value.to_string()));
    template(setting.key.span(), &format!("$ ::testing::{name}::{variant}"), [root.clone()])
}
