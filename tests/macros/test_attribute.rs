//! The `test` attributes.
#![deny(warnings)]

use std::time::Duration;

use phaseloop::time::{Instant, sleep};
use phaseloop_macros::tokio_test;

/// Takes the place of the crate, to show which `Runner` calls an attribute makes.
pub(crate) mod spy {
    pub(crate) use phaseloop::macro_support;

    pub(crate) use super::spy as __phaseloop;
    pub(crate) use crate::entry::facade::__root;

    pub(crate) mod testing {
        use std::cell::{Cell, RefCell};
        use std::panic::Location;

        thread_local! {
            pub(crate) static CALLS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
            pub(crate) static CALLER_LINE: Cell<u32> = const { Cell::new(0) };
        }

        #[derive(Debug)]
        pub(crate) enum Leaks {
            Deny,
            Allow,
        }
        #[derive(Debug)]
        pub(crate) enum Order {
            Any,
            Node,
        }
        #[derive(Debug)]
        pub(crate) enum Search {
            Random,
            Pct,
            Exhaustive,
        }

        pub(crate) struct Runner;
        pub(crate) use phaseloop::testing::{Carry, OutputOf, TestAttribute};

        macro_rules! methods {
            ($($name:ident: $type:ty),*) => {$(
                pub(crate) fn $name(self, value: $type) -> Self {
                    CALLS.with_borrow_mut(|calls| calls.push(format!("{}({value:?})", stringify!($name))));
                    self
                }
            )*};
        }

        impl Runner {
            pub(crate) fn for_attribute(_: TestAttribute) -> Self {
                CALLS.take();
                Self
            }

            methods!(start_paused: bool, stall_ms: u64, timeout_ms: u64, explore: usize, seed: u64);
            methods!(leaks: Leaks, order: Order, search: Search);

            #[track_caller]
            pub(crate) fn run_on_thread<F: Future>(
                self,
                body: impl Fn() -> F + Send + 'static,
            ) -> F::Output {
                self.run(body)
            }

            #[track_caller]
            pub(crate) fn run_attribute<F: Future>(
                self,
                _carrier: Option<impl Sized>,
                _judge: super::macro_support::Judge<F::Output>,
                body: impl Fn() -> F + Send + 'static,
            ) -> F::Output {
                self.run(body)
            }

            /// Runs the body twice, as exploration may.
            #[track_caller]
            pub(crate) fn run<F: Future>(self, body: impl Fn() -> F + Send + 'static) -> F::Output {
                CALLER_LINE.set(Location::caller().line());
                phaseloop::block_on(body());
                phaseloop::block_on(body())
            }
        }
    }
}

fn calls() -> String {
    spy::testing::CALLS.with_borrow(|calls| calls.join("."))
}

const fn product<const A: usize, const B: usize>() -> usize {
    A * B
}

#[phaseloop::test(crate = spy)]
async fn no_option_makes_no_call() {
    assert_eq!(spy::testing::CALLER_LINE.get(), line!() - 1);
    assert_eq!(calls(), "");
}

#[phaseloop::test(crate = spy, start_paused = true, stall_ms = 1_000, timeout_ms = 60 * 1000, leaks = "deny")]
async fn options_become_calls() {
    assert_eq!(calls(), "start_paused(true).stall_ms(1000).timeout_ms(60000).leaks(Deny)");
}

#[phaseloop::test(seed = 1 << 4, explore = product::<2, 3>(), order = "any", search = "pct", crate = "spy")]
async fn numbers_are_expressions() {
    assert_eq!(calls(), "seed(16).explore(6).order(Any).search(Pct)");
}

#[tokio_test(crate = spy, flavor = "multi_thread", worker_threads = 2, explore = 0x10, search = r"random")]
async fn tokio_options_are_ignored_and_ours_are_not() {
    assert_eq!(calls(), "explore(16).search(Random)");
}

macro_rules! define {
    ($(#[$attribute:meta])* $name:ident, $runs:expr, $search:literal, $body:block) => {
        #[phaseloop::test(crate = $crate::test_attribute::spy, explore = $runs, search = $search, order = "node", leaks = "allow")]
        $(#[$attribute])*
        async fn $name() $body
    };
}

define!(
    #[should_panic = "explore(3).search(Exhaustive).order(Node).leaks(Allow)"]
    fragments_work,
    1 + 2,
    "exhaustive",
    { panic!("{}", calls()) }
);

macro_rules! annotate {
    ($item:item) => {
        #[phaseloop::test(crate = spy, stall_ms = 5)]
        $item
    };
}

annotate! {
    async fn a_whole_item_may_be_a_fragment() {
        assert_eq!(calls(), "stall_ms(5)");
    }
}

#[phaseloop::test(start_paused = true)]
async fn a_test_runs_on_a_loop_and_may_return_a_result() -> Result<(), Box<dyn std::error::Error>> {
    let start = Instant::now();
    phaseloop::spawn(sleep(Duration::from_secs(2))).await?;
    assert_eq!(start.elapsed(), Duration::from_secs(2));
    Ok(())
}

#[phaseloop::test]
#[should_panic = "in the body"]
async fn should_panic_is_kept() {
    phaseloop::yield_now().await;
    panic!("in the body");
}

mod imported {
    use phaseloop::test;

    #[test]
    #[should_panic = "it ran"]
    async fn the_attribute_may_shadow_the_built_in_one() {
        panic!("it ran");
    }
}

#[phaseloop::test(
    explore = 2,
    seed = 7,
    order = "any",
    search = "pct",
    leaks = "deny",
    stall_ms = 60_000,
    timeout_ms = 60_000
)]
async fn the_real_runner_takes_every_option() {
    assert_eq!(phaseloop::spawn(async { 7 }).await.unwrap(), 7);
}
