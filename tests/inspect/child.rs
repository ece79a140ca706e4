//! Programs that run in a process of their own: this test binary, told to run one ignored test.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use phaseloop::testing::Runner;
use phaseloop::time::sleep;
use phaseloop::{TaskBuilder, run, set_timeout, spawn, yield_now};

use crate::ms;

pub(crate) fn command(program: &str, trace: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["child::program", "--exact", "--ignored", "--nocapture"]);
    command.env("PROGRAM", program).env("PHASELOOP_TRACE", trace).env_remove("NEXTEST_RUN_ID");
    command
}

#[test]
#[ignore = "other tests run it"]
fn program() {
    let Ok(program) = std::env::var("PROGRAM") else { return };
    match program.as_str() {
        "exit" => run(async {
            TaskBuilder::new("last").spawn(async { std::process::exit(7) });
        }),
        "hang" => run(async {
            TaskBuilder::new("stuck").spawn(async { std::thread::sleep(Duration::from_secs(60)) });
        }),
        "timeline" => crate::paused().run(async {
            let (sender, receiver) = futures::channel::oneshot::channel();
            set_timeout(ms(5), || sender.send(()).unwrap());
            TaskBuilder::new("a\n\x1b[2Jb").spawn(receiver).await.unwrap().unwrap();
        }),
        "plain test" => Runner::new().run(yield_now),
        "explored test" => Runner::new().explore(5).run(yield_now),
        "test on a thread" => Runner::new().run_on_thread(yield_now),
        "watchdog" => run(async {
            let _watchdog = phaseloop::health::watchdog(ms(10));
            let read = async { std::io::stdin().read_line(&mut String::new()) };
            TaskBuilder::new("reader").spawn(read).await.unwrap().unwrap();
        }),
        name => run(async {
            let work = async {
                for _ in 0..500 {
                    spawn(yield_now()).await.unwrap();
                }
                sleep(ms(1)).await;
            };
            TaskBuilder::new(name).spawn(work);
        }),
    }
}
