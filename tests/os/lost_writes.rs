//! A write that was accepted and then failed: later calls say so, or else main and tests fail.

use std::io::{self, ErrorKind};
use std::process::Stdio;

use phaseloop::fs::{self, File};
use phaseloop::io::{stderr, stdout};
use phaseloop::prelude::*;
use phaseloop::testing::Runner;
use phaseloop::tty::Tty;

use crate::support::*;

/// Every write to it fails.
fn read_only() -> std::fs::File {
    std::fs::File::open("/dev/null").unwrap()
}

fn broken_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

struct WritesWhenDropped(File);

impl Drop for WritesWhenDropped {
    fn drop(&mut self) {
        futures::FutureExt::now_or_never(self.0.write_all(b"x")).unwrap().unwrap();
    }
}

/// Each with whether it loses a write.
const CASES: [(&str, bool); 13] = [
    ("dropped file", true),
    ("leaked file", true),
    ("file made std", true),
    ("file written while the loop closes", true),
    ("abandoned fs::write", true),
    ("stdout", true),
    ("stderr's broken pipe", true),
    ("terminal", true),
    ("flushed file", false),
    ("file flushed through a clone", false),
    ("awaited fs::write", false),
    ("stdout's broken pipe", false),
    ("child's stdin", false),
];

async fn play() -> io::Result<()> {
    let mut file = File::from(read_only());
    match std::env::var("CASE").unwrap().as_str() {
        "dropped file" => file.write_all(b"x").await?,
        "leaked file" => Box::leak(Box::new(file)).write_all(b"x").await?,
        "file made std" => {
            file.write_all(b"x").await?;
            file.into_std().await;
        }
        "file written while the loop closes" => {
            let guard = WritesWhenDropped(file);
            phaseloop::spawn(phaseloop::unref(async move {
                let _guard = guard;
                phaseloop::time::sleep(PATIENCE * 1000).await;
            }));
        }
        "abandoned fs::write" => abandon(fs::write("/dev/null/inside", "x")).await,
        "stdout" => {
            redirect(read_only(), 1);
            stdout().write_all(b"x").await?;
        }
        "stderr's broken pipe" => {
            redirect(broken_pipe(), 2);
            stderr().write_all(b"x").await?;
        }
        "terminal" => {
            let (master, terminal) = open_pty();
            let mut tty = Tty::new(terminal)?;
            drop(master);
            tty.write_all(b"x").await?;
        }
        "flushed file" => {
            file.write_all(b"x").await?;
            file.flush().await.unwrap_err();
        }
        "file flushed through a clone" => {
            let clone = file.try_clone().await?;
            file.write_all(b"x").await?;
            drop(file);
            clone.sync_all().await.unwrap_err();
        }
        "awaited fs::write" => drop(fs::write("/dev/null/inside", "x").await.unwrap_err()),
        "stdout's broken pipe" => {
            redirect(broken_pipe(), 1);
            stdout().write_all(b"x").await?;
        }
        // It accepts only what the system has taken, so the call itself gives the error.
        "child's stdin" => {
            let mut child =
                phaseloop::process::Command::new("true").stdin(Stdio::piped()).spawn()?;
            let mut input = child.stdin.take().unwrap();
            child.wait().await?;
            assert_eq!(input.write_all(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        }
        _ => unreachable!(),
    }
    Ok(())
}

/// Runs each case in a process, which has to exit with 1 if the case loses a write.
fn check_cases(scenario: impl FnOnce()) {
    let mut command = child_running(scenario);
    for (case, is_lost) in CASES {
        let output = command.env("CASE", case).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let expected = if is_lost { 1 } else { FINISHED };
        assert_eq!(output.status.code(), Some(expected), "{case}: {said}");
        if is_lost && !case.starts_with("stderr") {
            assert!(said.contains("a write to") && said.contains(file!()), "{case}: {said}");
            assert!(said.matches("phaseloop: a write to").count() <= 1, "{case}: {said}");
        }
    }
}

#[test]
fn a_lost_write_fails_main() {
    #[phaseloop::main]
    async fn main() {
        play().await.unwrap();
    }
    check_cases(main);
}

#[test]
fn a_lost_write_fails_a_test() {
    check_cases(|| {
        let outcome = Runner::new().check(|| async { play().await.unwrap() });
        if !outcome.passed() {
            assert!(outcome.report().contains("a write to"), "{}", outcome.report());
            std::process::exit(1);
        }
    });
}

#[test]
fn every_later_flush_and_sync_fails_though_writing_works_again() {
    fn limit_file_size(bytes: u64) {
        let limit = rustix::process::Rlimit { current: Some(bytes), maximum: None };
        rustix::process::setrlimit(rustix::process::Resource::Fsize, limit).unwrap();
    }
    let said = isolated(|| {
        // SAFETY: it takes no pointers.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        let std = tempfile::tempfile().unwrap();
        redirect(tempfile::tempfile().unwrap(), 1);
        run(async {
            let mut file = File::from(std);
            let early = file.try_clone().await?;
            limit_file_size(4);
            file.write_all(b"too long").await?;
            stdout().write_all(b"too long").await?;
            assert!(file.flush().await.is_err() && stdout().flush().await.is_err());
            limit_file_size(100);

            file.write_all(b"more").await?;
            assert_eq!(file.metadata().await?.len(), 8);
            let late = file.try_clone().await?;
            for mut file in [file, early, late] {
                let flushed = [file.flush().await, file.close().await, stdout().flush().await];
                let synced = [file.sync_all().await, file.sync_data().await];
                for result in flushed.into_iter().chain(synced) {
                    assert_eq!(result.unwrap_err().kind(), ErrorKind::FileTooLarge);
                }
            }
            Ok(())
        });
    });
    assert_eq!(said, "");
}
