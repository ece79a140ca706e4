//! The `main` attributes.
#![deny(warnings)]

use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::io;
use std::process::{ExitCode, Termination};
use std::time::Duration;

use phaseloop::time::{Instant, sleep};
use phaseloop_macros::tokio_main;

pub(crate) mod facade {
    pub(crate) use phaseloop as __phaseloop;

    pub(crate) fn __main<R>(run: impl FnOnce() -> R) -> R {
        run()
    }

    pub(crate) fn __root<F>(_flavor: &str, _name: Option<&str>, body: F) -> F {
        body
    }
}

thread_local! {
    static LINGERED: Cell<bool> = const { Cell::new(false) };
}

fn leave_work() {
    phaseloop::spawn_immediate(async { LINGERED.set(true) });
}

/// Also shows that every part of the function may be a `macro_rules!` fragment.
macro_rules! lingers {
    ($(#[$option:meta])? $output:ty, $body:block) => {{
        #[phaseloop::main($($option)?)]
        async fn main() -> $output {
            leave_work();
            $body
        }
        let _ = main();
        LINGERED.take()
    }};
}

#[test]
fn success_lingers() {
    assert!(lingers!((), {}));
    assert!(lingers!(io::Result<()>, { Ok(()) }));
    assert!(lingers!(ExitCode, { ExitCode::SUCCESS }));
    assert!(lingers!(io::Result<ExitCode>, { Ok(ExitCode::from(0)) }));
    assert!(lingers!(impl Termination, { Ok::<(), u8>(()) }));
    assert!(lingers!(Option<u8>, { None }));
}

#[test]
fn failure_does_not_linger() {
    type Alias = Result<(), Box<dyn Error>>;
    assert!(!lingers!(Result<(), u8>, { Err(1) }));
    assert!(!lingers!(Alias, {
        "x".parse::<u8>().map(drop).map_err(Box::new)?;
        Ok(())
    }));
    assert!(!lingers!(ExitCode, { ExitCode::from(3) }));
    assert!(!lingers!(io::Result<ExitCode>, { Ok(ExitCode::FAILURE) }));
    assert!(!lingers!(Result<ExitCode, u8>, { Err(1) }));
    assert!(!lingers!(impl Termination, { ExitCode::FAILURE }));
    assert!(!lingers!(Result<impl Termination + Debug, impl Debug>, { Err::<(), _>("no") }));
}

#[test]
fn linger_is_an_option() {
    const NO: bool = false;
    assert!(!lingers!(
        #[linger = false]
        (),
        {}
    ));
    assert!(!lingers!(
        #[linger = NO]
        (),
        {}
    ));
    assert!(lingers!(
        #[linger = true]
        (),
        {}
    ));
    assert!(!lingers!(
        #[linger = true]
        ExitCode,
        { ExitCode::FAILURE }
    ));
}

#[test]
fn start_paused_gives_virtual_time() {
    #[phaseloop::main(start_paused = true, linger = false)]
    async fn main() -> Duration {
        let start = Instant::now();
        sleep(Duration::from_secs(2)).await;
        start.elapsed()
    }
    assert_eq!(main(), Duration::from_secs(2));
}

#[test]
fn early_returns_coerce_to_the_return_type() {
    #[phaseloop::main]
    async fn main() -> Result<(), Box<dyn Error>> {
        if phaseloop::current_phase().is_none() {
            return Err(Box::new(io::Error::other("early")));
        }
        Ok(())
    }
    assert_eq!(main().unwrap_err().to_string(), "early");
}

#[test]
#[should_panic = "never returns"]
fn main_may_diverge() {
    #[phaseloop::main]
    async fn main() -> ! {
        panic!("never returns")
    }
    main()
}

#[test]
#[should_panic = "unfinished"]
fn an_opaque_main_may_diverge() {
    #[phaseloop::main]
    async fn main() -> impl Termination {
        panic!("unfinished")
    }
    main();
}

#[test]
fn attributes_and_visibility_are_kept() {
    mod inner {
        /// Compiles under `deny(warnings)` only with both `allow`s.
        #[allow(non_snake_case)]
        #[phaseloop::main]
        #[allow(unused_mut)]
        pub(super) async fn Main() -> u8 {
            let mut six = 6;
            six + 1
        }

        #[phaseloop::main]
        pub(super) async fn with_inner_attribute() -> u8 {
            #![allow(unused_variables)]
            let unused = 0;
            8
        }
    }
    assert_eq!((inner::Main(), inner::with_inner_attribute()), (7, 8));
}

#[test]
fn the_body_sees_none_of_the_expansion() {
    fn body() -> u8 {
        1
    }
    struct Output(u8);
    #[phaseloop::main]
    async fn main() -> u8 {
        Output(body()).0
    }
    assert_eq!(main(), 1);
}

#[test]
fn the_crate_may_have_another_name() {
    macro_rules! define {
        ($visibility:vis $name:ident, $root:path, $body:block) => {
            #[phaseloop::main(crate = $root)]
            $visibility async fn $name() -> u8 $body
        };
    }
    define!(pub(crate) from_fragment, facade::__phaseloop, { 1 });
    #[phaseloop::main(crate = "facade::__phaseloop")]
    async fn from_string() -> u8 {
        2
    }
    #[phaseloop::main(crate = ::phaseloop)]
    async fn from_path() -> u8 {
        3
    }
    assert_eq!([from_fragment(), from_string(), from_path()], [1, 2, 3]);
}

#[test]
fn tokio_main_never_lingers() {
    #[tokio_main(crate = "facade", flavor = "multi_thread", worker_threads = 4, name = "app")]
    async fn main() {
        leave_work();
    }
    main();
    assert!(!LINGERED.take());
}

#[test]
fn tokio_main_wraps_methods_and_generic_functions() {
    struct Counter(u8);
    impl Counter {
        const STEP: u8 = 2;

        #[tokio_main(crate = facade, flavor = "current_thread")]
        async fn add<F: Fn(u8) -> u8, T>(&mut self, scale: F, extra: T) -> &u8
        where
            T: Into<u8>,
        {
            phaseloop::yield_now().await;
            self.0 += scale(Self::STEP) + extra.into();
            &self.0
        }
    }
    assert_eq!(*Counter(1).add(|step| step * 10, true), 22);
}
