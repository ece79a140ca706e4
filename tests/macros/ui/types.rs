#![allow(dead_code)]

// The tokio attributes look for `__phaseloop`, `__main` and `__root` in `::tokio`.
extern crate self as tokio;
use phaseloop as __phaseloop;
fn __main<R>(run: impl FnOnce() -> R) -> R {
    run()
}
fn __root<F>(_: &str, _: Option<&str>, body: F) -> F {
    body
}

mod types {
    #[phaseloop_macros::tokio_main]
    async fn finds_the_facade() {}

    #[phaseloop_macros::tokio_test]
    async fn test_finds_the_facade() {}

    #[phaseloop::main]
    async fn wrong_tail() -> Result<(), String> {
        5
//      ^ expected `Result<(), String>`, found integer
    }

    #[phaseloop::main]
    async fn wrong_return() -> u8 {
        return "five";
//             ^ expected `u8`, found `&str`
    }

    #[phaseloop::test]
    async fn no_return_type() {
        Ok::<(), ()>(())
//      ^ expected `()`
    }

    #[phaseloop::main]
    async fn question_mark() {
        "5".parse::<u8>()?;
//                       ^ the `?` operator can only be used
    }

    const FIVE: u8 = 5;

    #[phaseloop::main(linger = FIVE)]
//                             ^ expected `bool`, found `u8`
    async fn ill_typed_flag() {}

    #[phaseloop::test(start_paused = FIVE)]
//                                   ^ expected `bool`, found `u8`
    async fn ill_typed_test_flag() {}
}
