mod misuse {
    #[phaseloop::main]
    pub fn not_async() {}
//      ^ `#[phaseloop::main]` needs an `async fn`

    #[phaseloop::test]
    fn test_not_async() {}
//  ^ `#[phaseloop::test]` needs an `async fn`

    #[phaseloop::main]
    async fn arguments(port: u16) {}
//                     ^ cannot take arguments

    #[phaseloop::test]
    async fn test_arguments(port: u16) {}
//                          ^ cannot take arguments

    #[phaseloop_macros::tokio_main]
    async fn main(port: u16) {}
//                ^ a `#[tokio::main]` function cannot take arguments

    #[phaseloop::main]
    async fn generic<F: Fn() -> Vec<u8>, T>() {}
//                   ^ cannot be generic

    #[phaseloop::main]
    struct NotAFunction {}
//  ^ goes on an `async fn` with a body

    trait NoBody {
        #[phaseloop::main]
        async fn method();
//      ^ goes on an `async fn` with a body
    }

    #[phaseloop::test]
    #[test]
//  ^ remove the second test attribute
    async fn built_in_too() {}

    #[phaseloop::test]
    #[::core::prelude::v1::test]
//  ^ remove the second test attribute
    async fn full_path_too() {}

    #[phaseloop::test]
    #[phaseloop::test(start_paused = true)]
//  ^ remove the second test attribute
    async fn twice() {}

    #[phaseloop::main(lingr = false)]
//                    ^ unknown option `lingr`: `#[phaseloop::main]` takes `linger`, `start_paused`, `crate`
    async fn option_1() {}

    #[phaseloop::main(explore = 5)]
//                    ^ unknown option `explore`
    async fn option_2() {}

    #[phaseloop::test(linger = false)]
//                    ^ unknown option `linger`
    async fn option_3() {}

    #[phaseloop::test(flavor = "multi_thread")]
//                    ^ unknown option `flavor`
    async fn option_4() {}

    #[phaseloop_macros::tokio_main(linger = true)]
//                                 ^ unknown option `linger`
    async fn option_5() {}

    #[phaseloop::main("linger")]
//                    ^ unknown option `"linger"`
    async fn option_6() {}

    #[phaseloop::main(linger = true,,)]
//                                  ^ unknown option `,`
    async fn option_7() {}

    #[phaseloop::main(linger = true, linger = false)]
//                                   ^ `linger` is given twice
    async fn option_8() {}

    #[phaseloop::main(start_paused)]
//                    ^ `start_paused` needs a value
    async fn option_9() {}

    #[phaseloop::main(start_paused =)]
//                    ^ `start_paused` needs a value
    async fn option_10() {}

    #[phaseloop::main(start_paused(true))]
//                    ^ `start_paused` needs a value
    async fn option_11() {}

    #[phaseloop::main(start_paused = "true")]
//                                   ^ must be `true` or `false`
    async fn option_12() {}

    #[phaseloop::main(linger = 0)]
//                             ^ must be `true` or `false`
    async fn option_13() {}

    #[phaseloop::main(crate = 5)]
//                            ^ must be a path
    async fn option_14() {}

    #[phaseloop::main(crate = "not a path (")]
//                            ^ must be a path
    async fn option_15() {}

    #[phaseloop::test(explore = "100")]
//                              ^ must be a whole number
    async fn option_16() {}

    #[phaseloop::test(stall_ms = 1.5)]
//                               ^ must be a whole number
    async fn option_17() {}

    #[phaseloop::test(timeout_ms = -1)]
//                                 ^ must be a whole number
    async fn option_18() {}

    #[phaseloop::test(explore = true)]
//                              ^ must be a whole number
    async fn option_19() {}

    #[phaseloop::test(leaks = "warn")]
//                            ^ must be one of "deny", "allow"
    async fn option_20() {}

    #[phaseloop::test(leaks = deny)]
//                            ^ must be one of "deny", "allow"
    async fn option_21() {}

    #[phaseloop::test(seed = 1)]
//                    ^ `seed` has no effect without `explore = N`
    async fn option_22() {}

    #[phaseloop::test(order = "any")]
//                    ^ `order` has no effect without
    async fn option_23() {}

    #[phaseloop::test(search = "pct")]
//                    ^ `search` has no effect without
    async fn option_24() {}

    #[phaseloop_macros::tokio_main(flavor = "threaded")]
//                                          ^ must be one of "current_thread"
    async fn option_25() {}

    #[phaseloop_macros::tokio_main(worker_threads = 0)]
//                                                  ^ from 1 up
    async fn option_26() {}

    #[phaseloop_macros::tokio_main(flavor = "current_thread", worker_threads = 2)]
//                                                            ^ needs `flavor = "multi_thread"`
    async fn option_27() {}

    macro_rules! with_leaks {
        ($leaks:expr) => {
            #[phaseloop::test(leaks = $leaks)]
            async fn in_a_macro() {}
        };
    }
    with_leaks!("no");
//              ^ must be one of
}
